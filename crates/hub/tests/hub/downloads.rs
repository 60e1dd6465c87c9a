//! Downloads that are redirected, dropped or damaged.

use super::*;

#[test]
fn wrong_bytes_are_refused_and_not_kept() {
    let world = World::new();
    for file in ["hello.txt", WEIGHTS] {
        world.mock.inject(file, 1, Fault::Corrupt);
        assert_fails(read(&world.hub(), file), &[file, "damaged", "its hash is"]);
        world
            .mock
            .inject(file, 1, answer(200, "<html>Sign in to the Wi-Fi</html>"));
        assert_fails(
            read(&world.hub(), file),
            &[file, "bytes that the Hub lists"],
        );
    }
    assert!(world.blobs().is_empty());
    assert_weights_arrive(&world.hub());
}

#[test]
fn a_download_resumes_as_long_as_it_gains_ground() {
    let world = World::new();
    world.mock.inject(WEIGHTS, 99, Fault::DropAfter(SIZE / 10));
    assert_weights_arrive(&world.hub());
    assert_eq!(world.served(), [SIZE / 10; 10]);
    assert_eq!(
        world.requests_to("/lfs/")[1].range.as_deref(),
        Some("bytes=30000-")
    );
}

#[test]
fn a_stalled_download_resumes() {
    let world = World::new();
    world.mock.inject("/tree/", 1, Fault::Silence);
    world.mock.inject(WEIGHTS, 1, Fault::StallAfter(1000));
    assert_weights_arrive(&world.impatient());
    assert_eq!(world.served()[..2], [1000, SIZE - 1000]);
}

#[test]
fn retries_are_bounded_and_the_next_run_goes_on() {
    let world = World::new();
    world.mock.inject(WEIGHTS, 1, Fault::DropAfter(1000));
    world.mock.inject(WEIGHTS, 99, Fault::DropAfter(0));
    assert_fails(read(&world.hub(), WEIGHTS), &[WEIGHTS, "keeps breaking"]);
    assert_eq!(world.waits(), [1, 2, 4, 8, 16].map(Duration::from_millis));
    world.mock.clear_faults();
    assert_weights_arrive(&world.hub());
    assert_eq!(world.served().last(), Some(&(SIZE - 1000)));
}

#[test]
fn a_killed_download_resumes() {
    if is_child() {
        return assert_weights_arrive(&hub_from_env());
    }
    let world = World::new();
    world.mock.inject(WEIGHTS, 1, Fault::StallAfter(1000));
    let mut child = world.child().stdout(Stdio::null()).spawn().unwrap();
    let has_begun = |blob: &PathBuf| blob.metadata().is_ok_and(|blob| blob.len() == 1000);
    while !world.blobs().iter().any(has_begun) && child.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_weights_arrive(&world.hub());
    assert_eq!(world.served(), [1000, SIZE - 1000]);
}

#[test]
fn a_server_may_ignore_the_range() {
    let world = World::new();
    world.mock.inject(WEIGHTS, 1, Fault::DropAfter(1000));
    world.mock.inject(WEIGHTS, 1, Fault::IgnoreRange);
    assert_weights_arrive(&world.hub());
    assert_eq!(world.served(), [1000, SIZE]);
}

#[test]
fn the_token_follows_redirects_only_within_the_hub() {
    let world = World::new();
    world.mock.make_private(REPO);
    let absolute = Fault::Redirect(301, world.mock.endpoint().into());
    world.mock.inject("/revision/", 1, absolute);
    assert_eq!(read(&world.hub(), "hello.txt").unwrap(), b"hello\n");
    assert_weights_arrive(&world.hub());
    assert_eq!(world.served(), [SIZE]);
    for request in world.mock.requests() {
        assert_eq!(request.has_token, !request.to_storage, "{request:?}");
    }
}

#[test]
fn a_mirror_may_send_everything_elsewhere_but_not_the_token() {
    let (world, mirror) = (World::new(), MockHub::start());
    mirror.inject("/", 99, Fault::Redirect(308, world.mock.endpoint().into()));
    let names: Vec<_> = (0..60).map(|index| index.to_string()).collect();
    let second_page: Vec<_> = names.iter().map(|name| (&**name, &b"x"[..])).collect();
    world.mock.seed(REPO, &second_page);
    world.mock.inject(WEIGHTS, 1, Fault::DropAfter(1000));
    let hub = world.hub_with(|settings| settings.endpoint = format!("{}/", mirror.endpoint()));
    assert_eq!(read(&hub, "hello.txt").unwrap(), b"hello\n");
    assert_weights_arrive(&hub);
    assert_eq!(world.served(), [1000, SIZE - 1000]);
    assert!(mirror.requests().iter().all(|request| request.has_token));
    assert!(
        world
            .mock
            .requests()
            .iter()
            .all(|request| !request.has_token)
    );
}

//! The download cache, and settings from the environment.

use super::*;

#[test]
fn files_land_in_the_standard_layout_and_are_fetched_once() {
    let world = World::new();
    let snapshot = world.hub().snapshot(&repo(), None).unwrap();
    assert_eq!(snapshot.commit(), world.head);
    assert!(
        snapshot
            .files()
            .iter()
            .eq([".gitattributes", "hello.txt", WEIGHTS])
    );
    assert_eq!(world.mock.requests().len(), 2);

    let path = snapshot.fetch("hello.txt").unwrap();
    assert_eq!(
        path,
        world.cached(&format!("snapshots/{}/hello.txt", world.head))
    );
    assert_eq!(world.blobs(), [world.cached("blobs").join(HELLO_SHA1)]);
    assert_eq!(
        fs::read(world.cached("refs/main")).unwrap(),
        world.head.as_bytes()
    );
    assert_weights_arrive(&world.hub());
    assert!(world.has_reported(WEIGHTS, 0) && world.has_reported(WEIGHTS, SIZE));

    world.mock.clear_requests();
    let pinned = world.hub().snapshot(&repo(), Some(&world.head)).unwrap();
    pinned.fetch(WEIGHTS).unwrap();
    assert!(world.mock.requests().is_empty());

    world.mock.seed(REPO, &[("hello.txt", b"newer")]);
    assert_weights_arrive(&world.hub());
    assert!(world.served().is_empty());
    assert_eq!(read(&world.hub(), "hello.txt").unwrap(), b"newer");
}

#[test]
fn a_long_listing_is_read_to_its_last_page() {
    let world = World::new();
    let names: Vec<_> = (0..120).map(|index| format!("many/{index}")).collect();
    let files: Vec<_> = names.iter().map(|name| (&**name, &b"x"[..])).collect();
    world.mock.seed(REPO, &files);
    let snapshot = world.hub().snapshot(&repo(), None).unwrap();
    assert!(snapshot.files().iter().eq(world.mock.files(REPO).keys()));
    assert_eq!(world.requests_to("/tree/").len(), 3);
}

#[test]
fn offline_repeats_what_was_fetched_and_sends_nothing() {
    let world = World::new();
    world.mock.tag(REPO, "v1", &world.head);
    let newest = world.mock.seed(REPO, &[("extra", b"x")]);
    let revisions = [None, Some("v1"), Some(&*world.head), Some(&newest[..8])];
    let online = revisions.map(|revision| world.hub().snapshot(&repo(), revision).unwrap());
    online
        .iter()
        .for_each(|snapshot| drop(snapshot.fetch("hello.txt").unwrap()));
    world.mock.clear_requests();

    let hub = world.offline();
    for (revision, online) in revisions.into_iter().zip(online) {
        let offline = hub.snapshot(&repo(), revision).unwrap();
        assert_eq!(
            (offline.commit(), offline.files()),
            (online.commit(), online.files())
        );
        assert_eq!(
            fs::read(offline.fetch("hello.txt").unwrap()).unwrap(),
            b"hello\n"
        );
        assert_fails(offline.fetch(WEIGHTS), &[WEIGHTS, "HF_HUB_OFFLINE"]);
    }
    assert!(hub.tags(&repo()).unwrap().contains(&"v1".into()));
    assert_fails(
        hub.snapshot(&repo(), Some("v2")),
        &["tester/model@v2", "cache"],
    );
    assert_fails(hub.is_private(&repo()), &["HF_HUB_OFFLINE"]);
    assert_fails(hub.create(&repo(), true), &["HF_HUB_OFFLINE"]);
    assert_fails(
        hub.commit(&repo(), world.small_change()),
        &["HF_HUB_OFFLINE"],
    );
    assert_fails(hub.tag(&repo(), "v2", &newest), &["HF_HUB_OFFLINE"]);
    assert!(world.mock.requests().is_empty());
}

#[test]
#[cfg(unix)]
fn offline_uses_files_that_came_without_a_listing() {
    let world = World::new();
    assert_weights_arrive(&world.hub());
    fs::remove_dir_all(world.cached("trees")).unwrap();
    let snapshot = world.offline().snapshot(&repo(), None).unwrap();
    assert!(snapshot.files().iter().eq([WEIGHTS]));
    assert_weights_arrive(&world.offline());
}

#[test]
fn damage_in_the_cache_is_mended() {
    let world = World::new();
    assert_weights_arrive(&world.hub());
    let blob = world.blobs().remove(0);
    fs::write(&blob, noise(9)).unwrap();
    assert_fails(read(&world.offline(), WEIGHTS), &[WEIGHTS, "damaged"]);
    fs::write(blob.with_extension("incomplete"), &noise(9)[..1000]).unwrap();
    fs::write(world.cached(&format!("trees/{}.json", world.head)), "{").unwrap();
    assert_weights_arrive(&world.hub());
    assert_eq!(world.served(), [SIZE, SIZE - 1000, SIZE]);
    assert_eq!(world.blobs(), [blob]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_named() {
    let world = World::new();
    fs::create_dir_all(world.cached("blobs")).unwrap();
    let partial = world.cached(&format!("blobs/{HELLO_SHA1}.incomplete"));
    std::os::unix::fs::symlink("/dev/full", partial).unwrap();
    assert_fails(
        read(&world.hub(), "hello.txt"),
        &["disk is full", "HF_HOME"],
    );
}

#[test]
fn racing_processes_download_a_file_once() {
    if is_child() {
        return assert_weights_arrive(&hub_from_env());
    }
    let world = World::new();
    // The winner's wait before its retry holds the lock while the others arrive.
    world.mock.inject(WEIGHTS, 1, Fault::DropAfter(1000));
    thread::scope(|scope| {
        for mut child in [(); 4].map(|()| world.child()) {
            scope.spawn(move || assert_passes(&mut child));
        }
    });
    assert_eq!(world.served().iter().sum::<usize>(), SIZE);
}

#[test]
fn the_environment_is_honoured() {
    if is_child() {
        return assert_weights_arrive(&hub_from_env());
    }
    let world = World::new();
    world.mock.make_private(REPO);
    let (token_file, other) = (world.home.path().join("token"), world.home.path().join("o"));
    fs::write(&token_file, format!("{READ_TOKEN}\n")).unwrap();
    assert_passes(world.child().env("HF_TOKEN", ""));
    assert_eq!(world.blobs().len(), 1);

    fs::write(&token_file, "hf_revoked").unwrap();
    assert_passes(
        world
            .child()
            .env("HF_TOKEN", READ_TOKEN)
            .env("HF_HUB_CACHE", &other),
    );
    assert!(other.join("models--tester--model/blobs").is_dir());

    world.mock.clear_requests();
    assert_passes(world.child().env("HF_HUB_OFFLINE", "true"));
    assert!(world.mock.requests().is_empty());
}

//! Repositories, commits and tags.

use super::*;

#[test]
fn a_repository_is_created_once() {
    let world = World::new();
    let hub = world.hub();
    for (name, private) in [("tester/secret", true), ("tester/open", false)] {
        let repo = name.parse().unwrap();
        assert_eq!(hub.is_private(&repo).unwrap(), None);
        let busy = answer(409, "another conflicting operation is in progress");
        world.mock.inject("/create", 1, busy);
        world.mock.inject("/create", 1, Fault::LoseAnswer);
        hub.create(&repo, private).unwrap();
        hub.create(&repo, !private).unwrap();
        assert_eq!(world.mock.is_private(name), Some(private));
        assert_eq!(hub.is_private(&repo).unwrap(), Some(private));
    }
}

#[test]
fn weights_go_by_xet_in_one_commit() {
    with_xet(|world| {
        let mut commit = world.large_change();
        commit.add.extend(world.small_change().add);
        let hash = world.hub().commit(&repo(), commit).unwrap();
        assert_eq!(
            (hash, world.mock.commit_count(REPO)),
            (world.mock.head(REPO), 3)
        );
        assert!(
            world
                .mock
                .files(REPO)
                .keys()
                .eq([".gitattributes", "README.md", WEIGHTS])
        );
        assert!(world.has_reported(WEIGHTS, SIZE));
        assert!(read(&world.hub(), WEIGHTS).unwrap() == noise(2));

        assert_eq!(world.requests_to("/v1/xorbs/").len(), 1);
        assert!(world.requests_to("/commit/")[0].body.len() < 1000);
        for request in world.mock.requests() {
            assert!(
                !(request.to_storage && request.has_token),
                "{}",
                request.path
            );
            let sent = request.path + &String::from_utf8_lossy(&request.body);
            assert!(!sent.contains("abcdef-local"));
            assert_no_secret(&sent);
        }
    });
}

#[test]
fn an_upload_survives_a_break_at_every_step() {
    with_xet(|world| {
        let steps = [
            "/preupload/",
            "/batch",
            "/xet-write-token/",
            "/v1/xorbs/",
            "/v1/shards",
        ];
        for step in steps {
            world.mock.inject(step, 1, Fault::HangUp);
        }
        world.mock.inject("/commit/", 1, Fault::LoseAnswer);
        let hash = world.hub().commit(&repo(), world.large_change()).unwrap();
        assert_eq!(
            (hash, world.mock.commit_count(REPO)),
            (world.mock.head(REPO), 3)
        );
        assert!(world.mock.files(REPO)[WEIGHTS] == noise(2));
        assert!(steps.iter().all(|step| world.requests_to(step).len() > 1));
    });
}

#[test]
fn a_stalled_upload_is_started_again() {
    with_xet(|world| {
        world.mock.inject("/v1/xorbs/", 1, Fault::Silence);
        world
            .impatient()
            .commit(&repo(), world.large_change())
            .unwrap();
        assert!(world.mock.files(REPO)[WEIGHTS] == noise(2));
        assert_eq!(
            world.recorder.retries.lock().unwrap()[0].0,
            "the upload stalled"
        );
    });
}

#[test]
fn a_lost_commit_is_found_under_a_later_one() {
    let world = World::new();
    let ours = world.hub().commit(&repo(), world.small_change()).unwrap();
    world.mock.seed(REPO, &[("README.md", b"theirs")]);
    // To the client, this is a first attempt that may have been applied.
    world.mock.inject("/commit/", 1, Fault::HangUp);
    assert_eq!(
        world.hub().commit(&repo(), world.small_change()).unwrap(),
        ours
    );
    assert_eq!(world.mock.commit_count(REPO), 4);
}

#[test]
fn a_moved_branch_is_a_conflict() {
    let world = World::new();
    world.mock.seed(REPO, &[("README.md", b"theirs")]);
    assert_conflict(world.hub().commit(&repo(), world.small_change()));
    world.mock.inject("/commit/", 1, Fault::HangUp);
    assert_conflict(world.hub().commit(&repo(), world.small_change()));
    assert_eq!(world.mock.files(REPO)["README.md"], b"theirs");
}

#[test]
fn a_tag_never_moves() {
    let world = World::new();
    world.mock.inject("/tag/", 1, Fault::LoseAnswer);
    world.hub().tag(&repo(), "v1", &world.head).unwrap();
    let newer = world.mock.seed(REPO, &[("extra", b"x")]);
    assert_conflict(world.hub().tag(&repo(), "v1", &newer));
    assert_eq!(world.mock.tags(REPO)["v1"], world.head);
    assert_eq!(world.hub().tags(&repo()).unwrap(), ["v1"]);
}

#[test]
fn a_missing_local_file_is_named_before_anything_is_sent() {
    let world = World::new();
    let commit = world.change(vec![(WEIGHTS, Content::File(world.cached("gone")))]);
    assert_fails(
        world.hub().commit(&repo(), commit),
        &["cannot read", "gone"],
    );
    assert!(world.mock.requests().is_empty());
}

//! Names of repositories, revisions and files.

use super::*;

#[test]
fn repositories_follow_the_hubs_rules() {
    let id: RepoId = "google-t5/t5_small.v1".parse().unwrap();
    assert_eq!((id.owner(), id.name()), ("google-t5", "t5_small.v1"));
    assert_eq!(id.to_string(), "google-t5/t5_small.v1");
    let long = format!("a/{}", "b".repeat(97));
    let invalid = "gpt2 a/ /b a/b/c ../b a/.. a/-b a/b. a--b/c a/b.git a/é a/b?c a\\b/c";
    for text in invalid.split(' ').chain([&*long, ""]) {
        assert_fails(text.parse::<RepoId>(), &["not a valid repository", "hint"]);
    }
}

#[test]
fn a_users_names_cannot_leave_the_cache() {
    let world = World::new();
    for name in ["../../x", "/x", "a/../../x", "a//b", ".", "", "a\nb"] {
        assert_fails(world.hub().snapshot(&repo(), Some(name)), &["revision"]);
        assert_fails(world.offline().snapshot(&repo(), Some(name)), &["revision"]);
        assert_fails(world.hub().tag(&repo(), name, &world.head), &["valid tag"]);
        let commit = world.change(vec![(name, Content::Bytes(vec![]))]);
        assert_fails(world.hub().commit(&repo(), commit), &["valid file name"]);
    }
    assert!(world.mock.requests().is_empty());
    assert_fails(read(&world.hub(), "../../refs/main"), &["has no file"]);
}

#[test]
fn a_servers_names_cannot_leave_the_cache() {
    let world = World::new();
    let file = |path, oid| json!([{ "type": "file", "path": path, "oid": oid, "size": 1 }]);
    let mut large = file("x", HELLO_SHA1);
    large[0]["lfs"] = json!({ "oid": "../../../x", "size": 1 });
    for (route, body) in [
        ("/revision/", json!({ "sha": "../../../x" })),
        ("/revision/", json!("not what was asked for")),
        ("/tree/", file("../../../../x", HELLO_SHA1)),
        ("/tree/", file("/x", HELLO_SHA1)),
        ("/tree/", file("x", "../../../x")),
        ("/tree/", large),
    ] {
        world.mock.inject(route, 1, answer(200, body));
        assert_fails(world.hub().snapshot(&repo(), None), &["cannot understand"]);
    }
    assert_eq!(fs::read_dir(world.home.path()).unwrap().count(), 0);
}

#[test]
fn odd_names_are_escaped() {
    let (world, file) = (World::new(), "a b/100% #1?.txt");
    let commit = world.mock.seed(REPO, &[(file, b"odd"), ("empty", b"")]);
    world.mock.tag(REPO, "old/v1+x", &commit);
    for hub in [world.hub(), world.offline()] {
        let snapshot = hub.snapshot(&repo(), Some("old/v1+x")).unwrap();
        assert_eq!(fs::read(snapshot.fetch(file).unwrap()).unwrap(), b"odd");
        assert_eq!(fs::read(snapshot.fetch("empty").unwrap()).unwrap(), b"");
        assert_eq!(hub.tags(&repo()).unwrap(), ["old/v1+x"]);
    }
}

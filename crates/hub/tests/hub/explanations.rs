//! What the Hub's refusals and failures are explained as.

use super::*;

#[test]
fn what_is_missing_is_named() {
    let world = World::new();
    let absent = "tester/absent".parse().unwrap();
    for hub in [world.hub(), world.hub_as(None)] {
        assert_fails(
            hub.snapshot(&absent, None),
            &["tester/absent is not on the Hub"],
        );
        assert_fails(hub.tags(&absent), &["or is private", "HF_TOKEN"]);
        for revision in ["v9", HELLO_SHA1] {
            let error = assert_fails(hub.snapshot(&repo(), Some(revision)), &[revision]);
            assert!(matches!(error, Error::NoRevision { .. }));
        }
        assert_fails(read(&hub, "absent.txt"), &["has no file absent.txt"]);
    }
    world.mock.inject("/resolve/", 1, answer(404, ""));
    assert_fails(read(&world.hub(), "hello.txt"), &["has no file hello.txt"]);
    world.mock.inject("/revision/", 1, answer(404, ""));
    assert_fails(read(&world.hub(), "hello.txt"), &["is not on the Hub"]);
}

#[test]
fn bad_and_missing_tokens() {
    let world = World::new();
    world.mock.make_private(REPO);
    assert_fails(
        read(&world.hub_as(None), WEIGHTS),
        &["private", "401", "HF_TOKEN"],
    );
    assert_fails(world.hub_as(None).is_private(&repo()), &["needs a token"]);
    assert_fails(world.hub_as(None).create(&repo(), true), &["needs a token"]);
    let hub = world.hub_as(Some("hf_revoked"));
    let refused = ["does not accept the token", "Invalid credentials"];
    assert_fails(read(&hub, WEIGHTS), &refused);
    assert_fails(hub.is_private(&repo()), &refused);
    assert_fails(hub.commit(&repo(), world.small_change()), &refused);
}

#[test]
fn refusals_carry_the_servers_reason() {
    let world = World::new();
    let reader = world.hub_as(Some(READ_TOKEN));
    let read_only = ["write access", "403", "You must use a write token"];
    assert_fails(reader.commit(&repo(), world.small_change()), &read_only);
    assert_fails(reader.tag(&repo(), "v1", &world.head), &read_only);
    let foreign = "other/model".parse().unwrap();
    assert_fails(
        world.hub().create(&foreign, true),
        &["write access to other"],
    );

    world
        .mock
        .inject("/refs", 1, answer(403, "Blocked by the proxy\n"));
    assert_fails(
        reader.tags(&repo()),
        &["not allowed to read", "Blocked by the proxy"],
    );
    let masked = json!({ "oid": "*".repeat(64), "size": 1 });
    let masked = json!([{ "type": "file", "path": WEIGHTS, "oid": HELLO_SHA1, "lfs": masked }]);
    world.mock.inject("/tree/", 1, answer(200, masked));
    assert_fails(reader.snapshot(&repo(), None), &["is gated"]);
    world.mock.gate(REPO);
    for hub in [reader, world.hub_as(None)] {
        assert_fails(
            read(&hub, WEIGHTS),
            &["is gated", "restricted", "ask for access"],
        );
    }
}

#[test]
fn secrets_that_a_server_echoes_are_removed() {
    let world = World::new();
    let echo = format!("{WRITE_TOKEN} may not get http://cdn/x?Signature={SIGNATURE}");
    world.mock.inject("/refs", 99, answer(500, echo));
    assert_fails(
        world.hub().tags(&repo()),
        &["[token] may not get http://cdn/x\n"],
    );
    world
        .mock
        .inject("/lfs/", 1, answer(403, format!("{SIGNATURE} expired")));
    assert_fails(read(&world.hub(), WEIGHTS), &["403"]);
}

#[test]
fn a_rate_limit_is_waited_out_unless_it_is_long() {
    let world = World::new();
    let limit = |name, value| Fault::Answer(429, vec![(name, value)], String::new());
    world
        .mock
        .inject("/revision/", 1, limit("Retry-After", "0"));
    world
        .mock
        .inject("/tree/", 1, limit("RateLimit", "\"api\";r=0;t=1"));
    assert_weights_arrive(&world.hub());
    assert_eq!(world.waits(), [0, 1].map(Duration::from_secs));

    world.mock.inject("/api/", 2, limit("Retry-After", "3600"));
    assert_fails(
        world.hub().tags(&repo()),
        &["rate limit", "in 3600 seconds"],
    );
    assert_fails(world.hub().create(&repo(), true), &["in 3600 seconds"]);
    assert_eq!(world.waits().len(), 2);
    world.mock.inject("/refs", 99, Fault::Status(429));
    assert_fails(world.hub().tags(&repo()), &["rate limit", "HF_TOKEN"]);
}

#[test]
fn server_errors_are_retried_a_few_times() {
    let world = World::new();
    world.mock.inject(WEIGHTS, 5, Fault::Status(503));
    assert_weights_arrive(&world.hub());
    world.mock.inject("hello.txt", 6, Fault::Status(502));
    assert_fails(
        read(&world.hub(), "hello.txt"),
        &["keeps failing", "502 Bad Gateway"],
    );
}

#[test]
fn an_unreachable_endpoint_is_given_up_at_once() {
    let world = World::new();
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let hub = world.hub_with(|settings| settings.endpoint = format!("http://{closed}"));
    let unreachable = format!("cannot reach http://{closed}");
    assert_fails(
        hub.snapshot(&repo(), None),
        &[&unreachable, "HF_HUB_OFFLINE=1"],
    );
    assert_fails(hub.create(&repo(), true), &[&unreachable]);
    assert_eq!(world.waits().len(), 2);
}

#[test]
fn unusable_settings() {
    let progress = Arc::new(Recorder::default());
    for endpoint in ["huggingface.co", "localhost:80", "ftp://mirror"] {
        let settings = Settings::new(endpoint, "cache");
        assert_fails(Hub::new(settings, progress.clone()), &["HF_ENDPOINT"]);
    }
    let mut settings = Settings::new("https://mirror", "cache");
    settings.token = Some(format!("{WRITE_TOKEN}\nmore"));
    assert_fails(Hub::new(settings, progress), &["HF_TOKEN", "one word"]);
}

//! Order, holds, silence and the ends of a connection.

use bytes::Bytes;
use futures::FutureExt;
use kafka_protocol::messages::FetchRequest;
use rstest::rstest;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use super::fixture::*;
use crate::history::FrameAction::{Discarded, Held, Released, Replaced};
use crate::history::{Direction, EventKind, InstanceId, Origin};
use crate::proxy::{Admission, Treatment};

fn error(code: i16) -> Treatment {
    Treatment::error(code, None)
}

#[tokio::test]
async fn pipelined_requests_reach_the_broker_before_any_reply() {
    let fixture = Fixture::new().await;
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit(1..=50).await;
    broker.read_requests(1..=50).await;
    broker.confirm(1..=50).await;
    assert_eq!(sink.read_replies(1..=50).await, [0; 50]);
    assert_eq!(fixture.frame_actions(), []);
}

#[rstest]
#[case::in_single_bytes(20, 1)]
#[case::larger_than_any_socket_buffer(20 << 20, usize::MAX)]
#[tokio::test]
async fn an_unknown_request_and_its_reply_pass_as_bytes(#[case] size: usize, #[case] piece: usize) {
    let fixture = Fixture::new().await;
    let (mut sink, mut broker) = fixture.connect().await;
    let body: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(size / 251 + 1);
    let request = framed(&[b"\x3a\x98\0\x02\0\0\0\x09\xff\xff", &body]);
    for piece in request.chunks(piece) {
        sink.send(piece).await;
        tokio::task::yield_now().await;
    }
    assert!(broker.frame().await == request[4..]);
    let reply = framed(&[b"\0\0\0\x09", &body]);
    broker.send(&reply).await;
    assert!(sink.frame().await == reply[4..]);
    assert_eq!(fixture.request(1).await.key, 15000);
}

#[tokio::test]
async fn a_produce_without_acks_takes_no_reply() {
    let fixture = Fixture::new().await;
    let (mut sink, mut broker) = fixture.connect().await;
    sink.send_request(&produce(&[0]).with_acks(0), 7, 1).await;
    sink.commit([2]).await;
    broker.read_requests(1..=2).await;
    broker.confirm([2]).await;
    sink.read_replies([2]).await;
    assert_eq!(fixture.replies().iter().map(|reply| reply.request.0).collect::<Vec<_>>(), [2]);
}

#[tokio::test]
async fn a_synthetic_reply_waits_for_its_turn() {
    let fixture = Fixture::new().await;
    fixture.treat(Direction::Request, 2, error(15));
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit(1..=3).await;
    broker.read_requests([1, 3]).await;
    broker.confirm([1, 3]).await;
    assert_eq!(sink.read_replies(1..=3).await, [0, 15, 0]);
    assert_eq!(fixture.reply(2).await.origin, Origin::Proxy);
    assert_eq!(fixture.frame_actions(), [(2, Direction::Request, Replaced)]);
}

#[tokio::test]
async fn replies_behind_a_held_one_are_recorded_and_wait() {
    let fixture = Fixture::new().await;
    let release = fixture.hold(Direction::Reply, 1);
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit(1..=2).await;
    broker.read_requests(1..=2).await;
    broker.confirm(1..=2).await;
    assert!(fixture.reply(2).await.accepted());
    assert!(sink.0.try_read(&mut [0]).is_err());
    assert!(release.send(error(7)).is_ok());
    assert_eq!(sink.read_replies(1..=2).await, [7, 0]);
    assert_eq!(
        fixture.frame_actions(),
        [Held, Released, Replaced].map(|it| (1, Direction::Reply, it))
    );
}

#[tokio::test]
async fn requests_behind_a_held_one_wait_while_earlier_replies_pass() {
    let fixture = Fixture::new().await;
    let release = fixture.hold(Direction::Request, 2);
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit(1..=3).await;
    fixture.request(3).await;
    broker.read_requests([1]).await;
    broker.confirm([1]).await;
    sink.read_replies([1]).await;
    assert!(broker.0.try_read(&mut [0]).is_err());
    drop(release);
    broker.read_requests(2..=3).await;
}

#[tokio::test]
async fn a_held_request_is_never_delivered_once_its_sink_has_hung_up() {
    let fixture = Fixture::new().await;
    let mut release = fixture.hold(Direction::Request, 1);
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit(1..=2).await;
    fixture.request(2).await;
    drop(sink);
    with_timeout(release.closed()).await;
    broker.ends().await;
    assert_eq!(
        fixture.frame_actions()[1..],
        [(1, Direction::Request, Discarded), (2, Direction::Request, Discarded)]
    );
}

#[tokio::test]
async fn too_much_behind_a_held_request_ends_the_connection() {
    let fixture = Fixture::new().await;
    let _release = fixture.hold(Direction::Request, 1);
    let (mut sink, mut broker) = fixture.connect().await;
    let megabyte = framed(&[b"\x3a\x98\0\0\0\0\0\x01\xff\xff", &[0; 1 << 20]]);
    with_timeout(async { while sink.0.write_all(&megabyte).await.is_ok() {} }).await;
    assert_eq!(fixture.disconnected().await, "more than 64 MiB waited behind a held frame");
    broker.ends().await;
}

#[rstest]
#[case::hang_up(|_: &Fixture, sink: &mut Option<Side>| drop(sink.take()))]
#[case::reset(|fixture: &Fixture, _: &mut Option<Side>| fixture.proxy.reset(None))]
#[tokio::test]
async fn a_reply_is_recorded_after_its_sink_has_gone(#[case] end: fn(&Fixture, &mut Option<Side>)) {
    let fixture = Fixture::new().await;
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit([1]).await;
    broker.read_requests([1]).await;
    let mut sink = Some(sink);
    end(&fixture, &mut sink);
    fixture.disconnected().await;
    assert!(fixture.proxy.closed(ONE).now_or_never().is_none());
    broker.confirm([1]).await;
    with_timeout(fixture.proxy.closed(ONE)).await;
    assert!(fixture.replies()[0].accepted());
    assert_eq!(fixture.frame_actions(), [(1, Direction::Reply, Discarded)]);
}

#[tokio::test]
async fn a_long_poll_is_not_waited_for() {
    let fixture = Fixture::new().await;
    let (mut sink, mut broker) = fixture.connect().await;
    sink.send_request(&FetchRequest::default(), 11, 1).await;
    broker.read_requests([1]).await;
    drop(sink);
    assert!(!broker.ends().await, "a reset means that the wait ran out");
}

#[tokio::test]
async fn a_broker_that_never_answers_is_given_up_on() {
    let fixture = Fixture::new().await;
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit([1]).await;
    broker.read_requests([1]).await;
    drop(sink);
    fixture.disconnected().await;
    with_timeout(fixture.proxy.closed(ONE)).await;
    assert!(broker.ends().await);
}

#[rstest]
#[tokio::test]
async fn a_discarded_frame_silences_its_connection(
    #[values(Direction::Request, Direction::Reply)] direction: Direction,
) {
    let fixture = Fixture::new().await;
    fixture.treat(direction, 1, Treatment::Discard);
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit([1]).await;
    if direction == Direction::Reply {
        broker.read_requests([1]).await;
        broker.confirm([1]).await;
    }
    broker.ends().await;
    sink.commit([2]).await;
    fixture.request(2).await;
    assert_eq!(
        fixture.frame_actions(),
        [(1, direction, Discarded), (2, Direction::Request, Discarded)]
    );
    assert!(
        fixture.all(|kind| matches!(kind, EventKind::Disconnected { .. }).then_some(())).is_empty()
    );

    let (mut other, mut others_broker) = fixture.connect().await;
    fixture.proxy.reset_silent();
    assert!(sink.ends().await);
    other.commit([3]).await;
    others_broker.read_requests([3]).await;
}

#[tokio::test]
async fn a_cut_lets_the_frames_ahead_of_it_pass() {
    let fixture = Fixture::new().await;
    fixture.treat(Direction::Request, 2, Treatment::Cut);
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit(1..=2).await;
    assert!(sink.ends().await);
    broker.read_requests([1]).await;
    broker.confirm([1]).await;
    broker.ends().await;
}

#[rstest]
#[case::reset(|fixture: &Fixture| fixture.proxy.reset(Some(ONE)))]
#[case::silence(|fixture: &Fixture| fixture.proxy.silence(Some(ONE)))]
#[tokio::test]
async fn an_outage_beats_a_release_and_spares_other_instances(#[case] outage: fn(&Fixture)) {
    let fixture = Fixture::new().await;
    let release = fixture.hold(Direction::Request, 1);
    let (mut sink, mut broker) = fixture.connect().await;
    let mut other = Side::to(fixture.proxy.address(InstanceId(2)).await.unwrap()).await;
    let mut others_broker = fixture.broker().await;
    sink.commit([1]).await;
    fixture.request(1).await;
    drop(release);
    outage(&fixture);
    broker.ends().await;
    other.commit([2]).await;
    others_broker.read_requests([2]).await;
    assert_eq!(fixture.request(2).await.instance, InstanceId(2));
}

#[tokio::test]
async fn a_connection_can_be_reset_or_silent_from_the_start() {
    let fixture = Fixture::new().await;
    fixture.admit(Admission::Reset);
    fixture.admit(Admission::Silence);
    // The reset may arrive before `connect` has returned.
    if let Ok(socket) = TcpStream::connect(fixture.address().await).await {
        assert!(Side(socket).ends().await);
    }
    let mut silent = fixture.sink().await;
    silent.commit([1]).await;
    fixture.request(1).await;
    assert_eq!(fixture.frame_actions(), [(1, Direction::Request, Discarded)]);
    assert!(fixture.stub.accept().now_or_never().is_none());
}

#[tokio::test]
async fn when_the_broker_closes_the_sink_still_gets_the_replies_that_are_due() {
    let fixture = Fixture::new().await;
    let release = fixture.hold(Direction::Reply, 1);
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit(1..=3).await;
    broker.read_requests(1..=3).await;
    broker.confirm(1..=2).await;
    broker.0.shutdown().await.unwrap();
    broker.ends().await;
    drop(release);
    sink.read_replies(1..=2).await;
    sink.ends().await;
    assert_eq!(fixture.disconnected().await, "the broker closed the connection");
}

#[rstest]
#[tokio::test]
async fn a_detached_request_outlives_its_sink(#[values(true, false)] is_released: bool) {
    let fixture = Fixture::new().await;
    let ((go, release), (answered, reply)) = (oneshot::channel(), oneshot::channel());
    fixture.treat(Direction::Request, 1, Treatment::Detach { cut: true, release, answered });
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit([1]).await;
    assert!(sink.ends().await);
    with_timeout(fixture.proxy.closed(ONE)).await;
    fixture.proxy.reset(None);
    assert!(broker.0.try_read(&mut [0]).is_err());
    if is_released {
        go.send(()).unwrap();
        broker.read_requests([1]).await;
        broker.confirm([1]).await;
    } else {
        drop(go);
    }
    assert_eq!(with_timeout(reply).await.is_ok_and(|reply| reply.accepted()), is_released);
    broker.ends().await;
    let then = if is_released { Released } else { Discarded };
    assert_eq!(
        fixture.frame_actions()[..2],
        [(1, Direction::Request, Held), (1, Direction::Request, then)]
    );
}

#[rstest]
#[tokio::test]
async fn a_delayed_request_arrives_whether_or_not_its_sink_waits(
    #[values(true, false)] waits: bool,
) {
    let fixture = Fixture::new().await;
    let ((go, release), (answered, reply)) = (oneshot::channel(), oneshot::channel());
    fixture.treat(Direction::Request, 1, Treatment::Detach { cut: false, release, answered });
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit(1..=2).await;
    fixture.request(2).await;
    if !waits {
        sink.0.shutdown().await.unwrap();
        with_timeout(fixture.proxy.closed(ONE)).await;
    }
    go.send(()).unwrap();
    broker.read_requests([1]).await;
    broker.confirm([1]).await;
    assert!(with_timeout(reply).await.unwrap().accepted());
    if waits {
        sink.read_replies([1]).await;
        broker.read_requests([2]).await;
    } else {
        broker.ends().await;
    }
}

#[tokio::test]
async fn dropping_the_proxy_closes_its_connections() {
    let fixture = Fixture::new().await;
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit([1]).await;
    broker.read_requests([1]).await;
    drop(fixture.proxy);
    sink.ends().await;
    broker.ends().await;
}

#[rstest]
#[case::http(b"GET / HTTP/1.1\r\n\r\n", "past the limit of 100 MiB")]
#[case::negative_size(b"\xff\xff\xff\xff", "past the limit of 100 MiB")]
#[case::tls(b"\x16\x03\x01\x02\x00", "a TLS handshake")]
#[case::empty(b"\0\0\0\0", "ends in the middle")]
#[case::noise_of_a_legal_size(b"\x05\0\0\0text", "does not start as a request")]
#[case::endless_array(
    &framed(&[b"\0\0\0\x07\0\0\0\x01\xff\xff", b"\xff\xff\0\x01\0\0\0\0\x7f\xff\xff\xff"]),
    "ends in the middle"
)]
#[case::too_new(&framed(&[b"\0\x03\0\x63\0\0\0\x01\xff\xff"]), "Metadata version 99")]
#[tokio::test]
async fn garbage_ends_its_connection_with_a_reason(#[case] bytes: &[u8], #[case] reason: &str) {
    let fixture = Fixture::new().await;
    let (mut sink, mut broker) = fixture.connect().await;
    sink.send(bytes).await;
    sink.ends().await;
    broker.ends().await;
    let message = fixture.disconnected().await;
    assert!(message.contains(reason), "{message}");
}

#[rstest]
#[case::too_large(Bytes::from("HTTP/1.1 400"), "past the limit of 256 MiB")]
#[case::out_of_turn(framed(&[b"\0\0\0\x02\0\0\0\0\0\0"]).into(), "does not answer")]
#[tokio::test]
async fn garbage_from_the_broker_never_reaches_the_sink(
    #[case] bytes: Bytes,
    #[case] reason: &str,
) {
    let fixture = Fixture::new().await;
    let (mut sink, mut broker) = fixture.connect().await;
    sink.commit([1]).await;
    broker.read_requests([1]).await;
    broker.send(&bytes).await;
    sink.ends().await;
    let message = fixture.disconnected().await;
    assert!(message.contains(reason), "{message}");
}

use onecopy::broker::Choice;
use onecopy::lab::Console;
use onecopy::run::{Options, Runner};
use onecopy::scenario::Scenario;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use crate::{ORDERS, PATIENCE, commit, writer_at};

#[tokio::test(flavor = "multi_thread")]
async fn a_console_takes_faults_and_shows_transactions_until_its_input_ends() {
    let mut options = Options::default();
    options.broker.choice = Choice::Kafka;
    let runner = Runner::new(options, Default::default(), &mut |_| {}).await.unwrap();
    let scenario = "{version: 1, faults: [{when: {request: EndTxn, batch: 1}, do: drop_reply}]}";
    let console =
        Console::open(&runner, Some(Scenario::parse("s", scenario).unwrap())).await.unwrap();
    let ((mut keys, input), (say, mut screen)) =
        (tokio::io::duplex(1024), mpsc::unbounded_channel());
    let running = tokio::spawn(async move {
        console.run(input, &mut |line| drop(say.send(line.to_owned()))).await
    });

    let mut shown = Vec::<String>::new();
    let mut after = async |words: &str| loop {
        if let Some((_, rest)) = shown.iter().find_map(|line| line.split_once(words)) {
            return rest.split_whitespace().next().unwrap_or_default().to_owned();
        }
        let line = tokio::time::timeout(PATIENCE, screen.recv()).await.ok().flatten();
        shown.push(line.unwrap_or_else(|| panic!("no {words:?} in {shown:#?}")));
    };
    let (bootstrap, topic) = (after("bootstrap ").await, after("topic ").await);
    keys.write_all(b"outtage for 1s\r\n\noutage until healing\nHEAL\n").await.unwrap();
    for words in ["did you mean `outage`?", "fault 2: an outage began", "fault 2 is over"] {
        after(words).await;
    }
    keys.write_all(b"drop_request on Produce\n").await.unwrap();
    after("fault 3 is armed: drop_request before Produce").await;
    tokio::task::block_in_place(|| {
        commit(&mut writer_at(&bootstrap, "mine", &topic), &topic, 1, &ORDERS)
    });
    for words in ["fault 3 is over", "`mine` committed batch 1", "committed records in the log: 2"]
    {
        after(words).await;
    }

    drop(keys);
    running.await.unwrap().unwrap();
    runner.stop().await;
}

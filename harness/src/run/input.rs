//! Writes a pipeline's input topics, straight to the broker.

use std::collections::BTreeMap;

use crate::client::{ClientError, Writer};
use crate::fault::Stage;
use crate::history::Batch;
use crate::sink::Item;
use crate::wire::encode;

/// About how many bytes of records are made before they are sent.
const CHUNK_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Input {
    plain: Option<Writer>,
}

impl Input {
    pub async fn write(&mut self, stage: &Stage, batch: &Batch) -> Result<(), ClientError> {
        let client = stage.broker.client();
        if batch.aborted {
            let mut writer = client.writer(Some(&format!("{}-source", stage.prefix))).await?;
            write(&mut writer, stage, batch).await?;
            return writer.end(false).await;
        }
        let writer = match self.plain.take() {
            Some(writer) => writer,
            None => client.writer(None).await?,
        };
        write(self.plain.insert(writer), stage, batch).await
    }
}

async fn write(writer: &mut Writer, stage: &Stage, batch: &Batch) -> Result<(), ClientError> {
    let terms = &stage.fleet.terms;
    if let Some(job) = &terms.job {
        return write_items(writer, stage, job.items(batch.id).to_vec()).await;
    }
    let records = &terms.source.records;
    let chunk = CHUNK_BYTES.div_ceil(records.workload.value_size.as_u64().max(64)) as usize;
    let mut ids = batch.ids.iter().peekable();
    while ids.peek().is_some() {
        let items = ids.by_ref().take(chunk).map(|id| Item::of_workload(records, id));
        write_items(writer, stage, items.collect()).await?;
    }
    Ok(())
}

async fn write_items(
    writer: &mut Writer,
    stage: &Stage,
    items: Vec<Item>,
) -> Result<(), ClientError> {
    let (topics, now): (Vec<_>, _) = (stage.topics.inputs().collect(), encode::now());
    let mut places = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for Item { topic, partition, timestamp, record } in items {
        places.entry((topic, partition)).or_default().extend([(record, timestamp.unwrap_or(now))]);
    }
    for ((topic, partition), (records, timestamps)) in places {
        writer.write_at(topics[topic], partition, &records, &timestamps).await?;
    }
    Ok(())
}

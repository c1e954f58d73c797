//! Writes a pipeline's input topic, straight to the broker.

use crate::client::{ClientError, Writer};
use crate::fault::Stage;
use crate::history::Batch;

/// About how many bytes of records are made before they are sent.
const CHUNK_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Input {
    plain: Option<Writer>,
}

impl Input {
    pub async fn write(
        &mut self,
        stage: &Stage,
        topic: &str,
        batch: &Batch,
    ) -> Result<(), ClientError> {
        let client = stage.broker.client();
        if batch.aborted {
            let mut writer = client.writer(Some(&format!("{}-source", stage.prefix))).await?;
            write(&mut writer, stage, topic, batch).await?;
            return writer.end(false).await;
        }
        let writer = match self.plain.take() {
            Some(writer) => writer,
            None => client.writer(None).await?,
        };
        write(self.plain.insert(writer), stage, topic, batch).await
    }
}

async fn write(
    writer: &mut Writer,
    stage: &Stage,
    topic: &str,
    batch: &Batch,
) -> Result<(), ClientError> {
    let records = &stage.fleet.terms.source.records;
    let chunk = CHUNK_BYTES.div_ceil(records.workload.value_size.as_u64().max(64)) as usize;
    let mut ids = batch.ids.iter().peekable();
    while ids.peek().is_some() {
        let mut partitions = vec![Vec::new(); stage.partitions as usize];
        for id in ids.by_ref().take(chunk) {
            partitions[records.partition(id) as usize].push(records.record(id));
        }
        for (partition, records) in
            (0..).zip(&partitions).filter(|(_, records)| !records.is_empty())
        {
            writer.write(topic, partition, records).await?;
        }
    }
    Ok(())
}

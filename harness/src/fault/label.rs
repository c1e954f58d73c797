//! Tells which batches a request belongs to: those whose records its transaction carries.

use std::collections::HashMap;

use crate::history::{Api, BatchId, InstanceId, Request, Topics};
use crate::workload::Workload;

type Batches = (BatchId, BatchId);

pub(crate) struct Labeller {
    pub(super) topics: Topics,
    workload: Workload,
    /// The batch fed last, which stands in until a transaction has carried a record.
    pub(super) feeding: BatchId,
    /// Whether the sink has been seen to commit offsets or write progress.
    pub(super) stores_position: bool,
    transactions: HashMap<(InstanceId, Option<String>), Transaction>,
    /// What each instance wrote last, for requests that are outside its transactions.
    latest: HashMap<InstanceId, Batches>,
}

#[derive(Default)]
struct Transaction {
    carried: Option<Batches>,
    /// A retry of its EndTxn still belongs to it; the next request that adds to a transaction does not.
    ended: bool,
}

impl Labeller {
    pub fn new(topics: Topics, workload: Workload) -> Self {
        let (transactions, latest) = Default::default();
        Self { topics, workload, feeding: BatchId(1), stores_position: false, transactions, latest }
    }

    pub fn label(&mut self, request: &mut Request) {
        self.stores_position |= matches!(request.api, Api::OffsetCommit | Api::TxnOffsetCommit)
            || request.writes.iter().any(|write| write.topic == self.topics.progress);
        let batches = self.batches(request);
        request.batches = Some(batches.unwrap_or((self.feeding, self.feeding)));
    }

    fn batches(&mut self, request: &Request) -> Option<Batches> {
        let ids = request.writes.iter().filter_map(|write| write.ids);
        let own = ids
            .map(|ids| (self.workload.batch_of(ids.first), self.workload.batch_of(ids.last)))
            .reduce(span);
        let key = || (request.instance, request.transactional_id.clone());
        match request.api {
            Api::Produce if own.is_none() && request.transactional_id.is_none() => {
                self.latest.get(&request.instance).copied()
            }
            Api::Produce
            | Api::AddPartitionsToTxn
            | Api::AddOffsetsToTxn
            | Api::TxnOffsetCommit => {
                let transaction = self.transactions.entry(key()).or_default();
                if transaction.ended {
                    *transaction = Transaction::default();
                }
                transaction.carried = transaction.carried.into_iter().chain(own).reduce(span);
                self.latest.extend(transaction.carried.map(|carried| (request.instance, carried)));
                own.or(transaction.carried)
            }
            Api::EndTxn => {
                let transaction = self.transactions.entry(key()).or_default();
                transaction.ended = true;
                transaction.carried
            }
            Api::OffsetCommit => {
                self.transactions.remove(&key());
                self.latest.get(&request.instance).copied()
            }
            Api::InitProducerId => {
                self.transactions.remove(&key());
                None
            }
            _ => None,
        }
    }
}

fn span(a: Batches, b: Batches) -> Batches {
    (a.0.min(b.0), a.1.max(b.1))
}

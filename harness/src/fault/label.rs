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
    /// For each transactional id that has carried anything: whether any of it bore on the output.
    bears_on_output: HashMap<String, bool>,
}

#[derive(Default)]
struct Transaction {
    carried: Option<Batches>,
    /// A retry of its EndTxn still belongs to it; the next request that adds to a transaction does not.
    ended: bool,
}

impl Labeller {
    pub fn new(topics: Topics, workload: Workload) -> Self {
        let (stores_position, transactions, latest, bears_on_output) = Default::default();
        let feeding = BatchId(1);
        Self { topics, workload, feeding, stores_position, transactions, latest, bears_on_output }
    }

    pub fn label(&mut self, request: &mut Request) {
        let is_position = matches!(request.api, Api::OffsetCommit | Api::TxnOffsetCommit)
            || request.writes.iter().any(|write| write.topic == self.topics.progress);
        self.stores_position |= is_position;
        if let Some(id) = &request.transactional_id
            && (is_position || request.api == Api::Produce)
        {
            *self.bears_on_output.entry(id.clone()).or_default() |=
                is_position || request.writes.iter().any(|it| self.topics.is_output(&it.topic));
        }
        let batches = self.batches(request);
        request.batches = Some(batches.unwrap_or((self.feeding, self.feeding)));
    }

    /// Whether it ends a transaction of an id that only does housekeeping, as the one does with
    /// which Kafka Connect writes its configuration. That is not the commit that a fault means.
    pub(super) fn ends_housekeeping(&self, request: &Request) -> bool {
        let id = request.transactional_id.as_ref().filter(|_| request.api == Api::EndTxn);
        id.and_then(|id| self.bears_on_output.get(id)) == Some(&false)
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

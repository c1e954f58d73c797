//! Why a scenario cannot apply. It follows only from the sink file, the broker's abilities or the
//! protocol version, so that no change to a sink's code can turn a failure into a skip.

use crate::broker::Broker;
use crate::fault::Profile;
use crate::history::{Api, Delivery, Expectation, History, Mode, Proof, What};
use crate::scenario::{Scenario, ScenarioFile};
use crate::sink::SinkSpec;

pub(super) fn for_sink(scenario: &Scenario, sink: &SinkSpec) -> Option<String> {
    let any = |needs: fn(Profile) -> bool| {
        scenario.faults.iter().any(|fault| needs(fault.action.profile()))
    };
    let file = &scenario.file;
    let reason = if file.sink.mode == Some(Mode::Pipeline) && sink.info.mode != Mode::Pipeline {
        "it is for pipelines"
    } else if sink.info.mode != Mode::Driven
        && (file.sink.mode == Some(Mode::Driven) || !capabilities(file).is_empty())
    {
        "it is for driven sinks"
    } else if !sink.restart
        && (any(|fault| fault.restarts) || file.proves.contains(&Proof::Restart))
    {
        "it needs a restart, which the sink file forbids"
    } else if !sink.second_instance && any(|fault| fault.needs_second_instance) {
        "it needs a second instance, which the sink file rules out"
    } else if file.security.tls && !sink.security.tls {
        "it needs TLS, and the sink file does not say `security: {tls: true}`"
    } else if file.security.sasl && !sink.security.sasl {
        "it needs SASL, and the sink file does not say `security: {sasl: true}`"
    } else if sink.info.claims.delivery != Delivery::ExactlyOnce
        && any(|fault| fault.needs_transactions)
    {
        "it needs transactions, and the sink does not claim exactly once"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

pub(super) fn for_broker(scenario: &Scenario, broker: &dyn Broker) -> Option<String> {
    let needs_authorizer =
        scenario.faults.iter().any(|fault| fault.action.profile().needs_authorizer);
    (needs_authorizer && !broker.has_authorizer())
        .then(|| "it needs a broker whose permissions onecopy can change".to_owned())
}

/// What a driven sink must declare: those that the scenario names, and those that it uses.
pub(super) fn capabilities(file: &ScenarioFile) -> Vec<String> {
    let expects = |is: fn(&Expectation) -> bool| file.expect.iter().any(is);
    let used = [
        ("settings", !file.sink.settings.is_empty()),
        ("bundles", file.workload.bundles),
        ("refusals", !file.workload.oversized.is_empty()),
        ("health", expects(|line| matches!(line, Expectation::UnhealthyThenHealthy))),
        ("metrics", expects(|line| matches!(line, Expectation::Metric { .. }))),
    ];
    let used = used.into_iter().filter(|(_, used)| *used).map(|(name, _)| name.to_owned());
    file.sink.needs.iter().cloned().chain(used).collect()
}

/// After a run: whether a trigger named a request that the sink's protocol does not have.
pub(super) fn for_protocol(scenario: &Scenario, history: &History) -> Option<String> {
    let sent =
        |is: &dyn Fn(Api, i16) -> bool| history.requests().any(|(_, r)| is(r.api, r.version));
    let protocol_2 = sent(&|api, version| api == Api::EndTxn && version >= 5);
    let claims_less = history.setup.sink.claims.delivery != Delivery::ExactlyOnce;
    scenario.faults.iter().enumerate().find_map(|(place, fault)| {
        let api = fault.when.pattern()?.api;
        let triggered =
            |what: &What| matches!(what, What::Triggered { fault, .. } if *fault == place);
        if history.events.iter().any(|event| triggered(&event.what)) || sent(&|sent, _| sent == api)
        {
            return None;
        }
        let joins = matches!(api, Api::AddPartitionsToTxn | Api::AddOffsetsToTxn);
        if joins && protocol_2 {
            Some(format!("the sink speaks transaction protocol 2, which has no {api}"))
        } else if claims_less && (joins || matches!(api, Api::InitProducerId | Api::EndTxn)) {
            Some(format!("the sink does not claim exactly once, and sends no {api}"))
        } else {
            None
        }
    })
}

//! Why a scenario cannot apply, as far as that follows from the sink file and the broker.

use crate::broker::{Broker, BrokerName};
use crate::fault::Profile;
use crate::history::{Delivery, Expectation, Mode, Proof};
use crate::scenario::Scenario;
use crate::sink::SinkSpec;
use crate::spec::ScenarioFile;

pub(super) fn for_sink(scenario: &Scenario, sink: &SinkSpec) -> Option<String> {
    let any = |needs: fn(Profile) -> bool| {
        scenario.faults.iter().any(|fault| needs(fault.action.profile()))
    };
    let (file, asked) = (&scenario.file, scenario.file.sink.guarantees);
    let reason = if file.sink.mode == Some(Mode::Pipeline) && sink.info.mode != Mode::Pipeline {
        "it is for pipelines"
    } else if sink.info.mode != Mode::Driven
        && (file.sink.mode == Some(Mode::Driven) || !capabilities(file).is_empty())
    {
        "it is for driven sinks"
    } else if sink.job.is_some() && [asked.order, asked.atomic].contains(&Some(true)) {
        "it checks order or atomic batches, and a job's records have no ids to check them by"
    } else if !sink.restart
        && (any(|fault| fault.restarts) || file.proves.contains(&Proof::Restart))
    {
        "it needs a restart, which the sink file forbids"
    } else if !sink.second_instance
        && (file.sink.instances() > 1 || any(|fault| fault.needs_second_instance))
    {
        "it needs a second instance, which the sink file rules out"
    } else if file.security.tls && !sink.security.tls {
        "it needs TLS, and the sink file does not say `security: {tls: true}`"
    } else if file.security.sasl && !sink.security.sasl {
        "it needs SASL, and the sink file does not say `security: {sasl: true}`"
    } else if sink.info.claims.delivery != Delivery::ExactlyOnce && any(Profile::needs_transactions)
    {
        "it needs transactions, and the sink does not claim exactly once"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

pub(super) fn for_broker(scenario: &Scenario, broker: &dyn Broker) -> Option<String> {
    if let Some(reason) = for_broker_name(scenario, BrokerName::of(broker.info())) {
        return Some(reason);
    }
    let needs_authorizer =
        scenario.faults.iter().any(|fault| fault.action.profile().needs_authorizer);
    (needs_authorizer && !broker.has_authorizer())
        .then(|| "it needs a broker whose permissions onecopy can change".to_owned())
}

pub(super) fn for_broker_name(scenario: &Scenario, name: BrokerName) -> Option<String> {
    let needs_kafka = scenario.faults.iter().any(|fault| fault.action.profile().needs_kafka);
    let needed = needs_kafka.then_some(BrokerName::Kafka).or(scenario.file.broker.name)?;
    (needed != name).then(|| {
        format!("this broker cannot reach the path that it tests; use --broker {}", needed.as_str())
    })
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

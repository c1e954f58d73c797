use bytesize::ByteSize;

use super::prelude::*;
use crate::document::DurationValue;
use crate::history::Direction;
use crate::toxiproxy::{self, ToxicKind};

/// A real Toxiproxy server applies a toxic to every connection between onecopy's proxy and the
/// brokers. Set exactly one of `latency`, `bandwidth`, `slice`, `timeout`, `limit_data` and
/// `reset`. The fault fires at the first request that is sent after Toxiproxy has confirmed the
/// toxic, and `for` counts from then.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Toxic {
    /// Which direction: `replies` (the default) or `requests`.
    #[serde(default)]
    on: Stream,
    /// Delay all bytes by this time.
    latency: Option<DurationValue>,
    /// With `latency`: vary the delay by up to this time.
    jitter: Option<DurationValue>,
    /// Limit the bytes per second to this size, such as `20KB`.
    #[schemars(with = "Option<crate::document::Text>")]
    bandwidth: Option<ByteSize>,
    /// Split the data into pieces of about this many bytes.
    slice: Option<u32>,
    /// With `slice`: the time between two pieces.
    gap: Option<DurationValue>,
    /// Discard all bytes, and close a connection that has had none for this time. With `0s`, the
    /// connection stays open until the fault is cleared.
    timeout: Option<DurationValue>,
    /// Close each connection once it has carried this many more bytes.
    limit_data: Option<u32>,
    /// Close each connection this long after it next carries bytes. Those bytes are lost.
    reset: Option<DurationValue>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Stream {
    #[default]
    Replies,
    Requests,
}

impl Toxic {
    /// The key that names the toxic, and the toxic.
    fn kind(&self) -> Result<(&'static str, ToxicKind), ValidationError> {
        let (jitter, delay) = (self.jitter.unwrap_or_default().0, self.gap.unwrap_or_default().0);
        let timeout = |DurationValue(time)| ToxicKind::Timeout {
            close_after: (!time.is_zero()).then_some(time),
        };
        let kinds = [
            (
                "latency",
                self.latency.map(|DurationValue(latency)| ToxicKind::Latency { latency, jitter }),
            ),
            ("bandwidth", self.bandwidth.map(|it| ToxicKind::Bandwidth { bytes_per_second: it.0 })),
            (
                "slice",
                self.slice.map(|size| ToxicKind::Slicer { size, variation: size / 2, delay }),
            ),
            ("timeout", self.timeout.map(timeout)),
            ("limit_data", self.limit_data.map(|bytes| ToxicKind::LimitData { bytes })),
            ("reset", self.reset.map(|DurationValue(after)| ToxicKind::Reset { after })),
        ];
        let keys = kinds.each_ref().map(|(key, _)| *key).join("`, `");
        let mut given = kinds.into_iter().filter_map(|(key, kind)| Some((key, kind?)));
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(only),
            (Some((first, _)), Some((second, _))) => Err(ValidationError::new(
                second,
                format!("one fault cannot have both `{first}` and `{second}`"),
            )
            .help("write a fault for each")),
            (None, _) => Err(ValidationError::new("", "this fault has no toxic")
                .help(format!("add one of `{keys}`"))),
        }
    }
}

#[async_trait]
impl Fault for Toxic {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Always, needs_toxiproxy: true, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, _: &ScenarioFile) -> Result<(), ValidationError> {
        let (key, kind) = self.kind()?;
        for (extra, given, partner) in
            [("jitter", self.jitter, "latency"), ("gap", self.gap, "slice")]
        {
            if given.is_some() && key != partner {
                return Err(ValidationError::new(extra, format!("`{extra}` needs `{partner}`"))
                    .help(format!("remove `{extra}`")));
            }
        }
        kind.invalid_reason().map_or(Ok(()), |cause| Err(ValidationError::new(key, cause)))
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        let chain = injection.chain.clone().ok_or("the run does not go through Toxiproxy")?;
        let (key, kind) = self.kind().map_err(|invalid| invalid.message)?;
        let (direction, on) = match self.on {
            Stream::Requests => (Direction::Request, "requests"),
            Stream::Replies => (Direction::Reply, "replies"),
        };
        let toxic = toxiproxy::Toxic { kind, direction };
        injection.hold_retries();
        chain.add(&toxic).await?;
        let (hit, mut hits) = tokio::sync::mpsc::unbounded_channel();
        // A matched request has yet to pass through Toxiproxy. A matched reply already has.
        if injection.request.is_some() && !injection.matched_a_reply() {
            hit.send(()).ok();
        }
        injection.add_frame_rule(move |frame| {
            frame.reply.is_none().then(|| hit.send(()));
            None
        });
        injection.treat(Treatment::Pass);
        if injection.wait_for_hit(&mut hits).await.is_some() {
            injection
                .fired(format!("the toxic `{key}` began to affect {on}{}", injection.timing()));
            injection.wait_for_end().await?;
        }
        Ok(chain.remove(&toxic).await?)
    }
}

//! The progress of one request, to which the gateway and the upstream both add.

use std::sync::Mutex;

use serde_json::Value;

use crate::json::Json;
use crate::locked;
use crate::rpc::{Id, PROGRESS};
use crate::splice::{self, Splice};

/// MCP wants each notification's number to be higher than the last, whoever sent that.
pub(crate) struct Progress {
    pub(crate) token: Id,
    count: Mutex<Count>,
}

#[derive(Default)]
struct Count {
    /// A number above all that the client has heard.
    next: f64,
    /// What is added to the upstream's numbers.
    offset: f64,
}

impl Progress {
    pub(crate) fn new(token: Id) -> Self {
        Self { token, count: Mutex::default() }
    }

    /// A notification of the gateway's own.
    pub(crate) fn report(&self, doing: &str) -> String {
        let mut count = locked(&self.count);
        let progress = count.next;
        *count = Count { next: progress + 1.0, offset: progress + 1.0 };
        let (token, message) = (&self.token.0, Value::from(doing));
        let params =
            format!(r#""progressToken":{token},"progress":{progress},"message":{message}"#);
        format!(r#"{{"jsonrpc":"2.0","method":"{PROGRESS}","params":{{{params}}}}}"#)
    }

    /// Fits a notification of the upstream's to those before it. It changes only if the gateway
    /// has reported some of its own.
    pub(crate) fn relay(&self, notification: &mut String) {
        let Some(params) = Json::parse(notification).and_then(|all| all.get("params")) else {
            return;
        };
        let mut count = locked(&self.count);
        let shifted = |key| {
            let value = params.get(key)?;
            let number = value.raw().parse::<f64>().ok()? + count.offset;
            number.is_finite().then(|| Splice::new(value.range(), number))
        };
        let (progress, total) = (shifted("progress"), shifted("total"));
        if let Some(progress) = &progress {
            count.next = count.next.max(progress.content.floor() + 1.0);
        }
        if count.offset > 0.0 {
            let numbers = progress.into_iter().chain(total);
            let splices = numbers.map(|splice| splice.map(|number| number.to_string())).collect();
            *notification = splice::apply(notification, splices);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_rise_across_the_gateway_and_the_upstream() {
        let progress = Progress::new(Id("7".into()));
        let relayed = |progress: &Progress, number: &str| {
            let mut text = format!(r#"{{"params":{{"progress":{number}, "total":10}}}}"#);
            progress.relay(&mut text);
            text
        };
        assert!(progress.report("a").contains(r#""progressToken":7,"progress":0,"#));
        assert!(progress.report("a").contains(r#""progress":1,"#));
        assert_eq!(relayed(&progress, "0"), r#"{"params":{"progress":2, "total":12}}"#);
        assert_eq!(relayed(&progress, "9.5"), r#"{"params":{"progress":11.5, "total":12}}"#);
        assert!(progress.report("b").contains(r#""progress":12,"#));

        let alone = Progress::new(Id("8".into()));
        assert_eq!(relayed(&alone, "1.50"), r#"{"params":{"progress":1.50, "total":10}}"#);
    }
}

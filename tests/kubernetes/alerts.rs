//! The chart's alert rules, tried with promtool.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::namespace::Namespace;
use crate::tool::text;

/// A metric, its own labels, a value that it keeps for 15 minutes, and the alert that must then fire.
const CASES: &[(&str, &str, u32, Option<&str>)] = &[
    ("etcd_usher_wait_seconds", "reason='no-quorum'", 5, None),
    ("etcd_usher_wait_seconds", "reason='no-quorum'", 900, Some("EtcdUsherNoQuorum")),
    ("etcd_usher_wait_seconds", "reason='no-space'", 900, Some("EtcdUsherNoSpace")),
    ("etcd_usher_wait_seconds", "reason='peers'", 90, None),
    ("etcd_usher_wait_seconds", "reason='peers'", 900, Some("EtcdUsherWaiting")),
    ("etcd_usher_foreign_peers", "", 0, None),
    ("etcd_usher_foreign_peers", "", 1, Some("EtcdUsherTwoClusters")),
    ("etcd_usher_set_aside_total", "", 0, None),
    ("etcd_usher_set_aside_total", "", 1, Some("EtcdUsherDataSetAside")),
];

/// `page` is what a real pod serves, so that no rule rests on a metric that does not exist.
pub fn check(namespace: &Namespace, page: &str) -> Result<()> {
    let values = json!({"metrics": {"enabled": true, "alerts": true}});
    let rendered = namespace.chart(&["template", "--show-only=templates/alerts.yaml"], &values)?;
    let rules = namespace.file("rules.json", &serde_norway::from_str::<Value>(&rendered)?["spec"])?;

    let mut tests = Vec::new();
    for (metric, labels, value, alert) in CASES {
        ensure!(page.contains(&format!("# TYPE {metric} ")), "the pod does not serve {metric}:\n{page}");
        let series = format!("{metric}{{namespace='{}', pod='etcd-0', {labels}}}", namespace.name);
        let firing = alert.map(|alert| json!({"labels": format!("{{alertname='{alert}'}}"), "value": 1}));
        tests.push(json!({
            "interval": "1m",
            "input_series": [{"series": series, "values": format!("{value}+0x15")}],
            "promql_expr_test": [{
                "expr": "count by (alertname) (ALERTS{alertstate='firing'})",
                "eval_time": "15m",
                "exp_samples": Vec::from_iter(firing),
            }],
        }));
    }
    let tests = namespace.file("rule-tests.json", &json!({"rule_files": [rules], "tests": tests}))?;
    let promtool = &namespace.suite.settings.promtool;
    promtool.run(&["check", "rules", text(&rules)])?;
    promtool.run(&["test", "rules", text(&tests)]).map(drop)
}

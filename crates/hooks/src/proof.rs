//! What a worker must show before it sees a request: that data stays literal, and that `fail` denies.
//!
//! A version number promises neither, since a distribution's patch or a plugin can change them. So two small
//! playbooks take the path that every request takes.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{
    hook::Settings,
    verdict::Verdict,
    worker::{self, Worker},
};

const ECHO: &str = "proof/echo.yml";
const DENY: &str = "proof/deny.yml";
pub const PLAYBOOKS: [(&str, &str); 2] = [
    (ECHO, include_str!("../proof/echo.yml")),
    (DENY, include_str!("../proof/deny.yml")),
];

/// Harmless, since an Ansible that fails the proof does evaluate it.
const TEMPLATE: &str = "{{ 6 * 7 }}";
/// Generous, since all the workers start at once.
const TIME_LIMIT: Duration = Duration::from_mins(2);

/// `home` is the folder that holds [`PLAYBOOKS`].
pub async fn check(worker: &mut Worker, home: &Path) -> Result<()> {
    data_stays_literal(worker, home)
        .await
        .context("a worker failed the proof that data stays literal")?;
    fail_denies(worker, home)
        .await
        .context("a worker failed the proof that `fail` denies")
}

async fn data_stays_literal(worker: &mut Worker, home: &Path) -> Result<()> {
    let object = json!({"text": TEMPLATE, "list": [TEMPLATE], TEMPLATE: "key"});
    let verdict = run(worker, &home.join(ECHO), &object).await?;
    if let Some(denial) = verdict.denial {
        bail!("the playbook failed: {denial}");
    }
    let returned = verdict.object.context("the playbook returned no object")?;
    for field in ["given", "copied"] {
        ensure!(
            returned[field] == object,
            "{object} came back as {}, so an object could run code",
            returned[field]
        );
    }
    Ok(())
}

async fn fail_denies(worker: &mut Worker, home: &Path) -> Result<()> {
    let verdict = run(worker, &home.join(DENY), &json!({"text": TEMPLATE})).await?;
    let denial = verdict.denial.context("the request was allowed")?;
    ensure!(denial == TEMPLATE, "the message {TEMPLATE:?} came back as {denial:?}");
    Ok(())
}

async fn run(worker: &mut Worker, playbook: &Path, object: &Value) -> Result<Verdict> {
    let settings = Settings {
        playbook: Some(playbook.to_owned()),
        ..Settings::default()
    };
    let job = worker::job(&settings, json!({"admission_object": object}));
    let answer = worker.run(&job, TIME_LIMIT).await?;
    let verdict = Verdict::read(&answer);
    if verdict.is_err() {
        // The error sends its reader to the log.
        tracing::warn!(output = answer.output, "a playbook of the proof did not finish");
    }
    verdict
}

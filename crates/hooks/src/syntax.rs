//! Has Ansible read each hook's playbook or role at the start, so that a slip does not wait for the first request.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::{
    hook::Hook,
    worker::{self, Worker},
};

const TIME_LIMIT: Duration = Duration::from_mins(1);

pub async fn check(worker: &mut Worker, hooks: &[Hook]) -> Result<()> {
    for hook in hooks {
        let answer = worker.run(&worker::syntax_job(&hook.settings), TIME_LIMIT).await?;
        ensure!(
            answer.code == Some(0),
            "Ansible cannot read {}: {}",
            hook.description(),
            answer.output.trim()
        );
    }
    Ok(())
}

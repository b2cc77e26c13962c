//! Rewrites the engine's model of a Pod from a throwaway API server.

use podusher_e2e::{ControlPlane, POD_SCHEMA_FILE, repository};

fn main() -> std::io::Result<()> {
    std::fs::write(repository(POD_SCHEMA_FILE), ControlPlane::start().pod_schema())
}

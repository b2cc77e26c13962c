//! What each release offered still works. These need no cluster; `control_plane/released.rs` has those that do.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod released {
    mod crd;
    mod flags;
    mod graphql;
    mod helm;
    mod plugin;
}

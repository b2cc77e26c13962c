//! What each release stored opens whole, and what it served is still served.

mod interfaces;
mod lease;
mod policies;
mod secret;

//! A change of CA, which loses no call.
//!
//! Replicas differ in their CAs while one is changed, or while a Deployment rolls between rotated certificates and the
//! user's own.
//!
//! ```text
//! a replica serves, or is about to serve, a certificate
//!   -> it states that CA among its Needs, in the Lease
//!   -> the leader publishes the CAs of all replicas in every entry
//!   -> the replica sees its CA Published, gives the API server notice, and only then relies on it
//! ```

mod changeover;
mod needs;

use tokio::sync::watch::Sender;

use self::changeover::FileFollower;
pub(crate) use self::needs::{Needs, Published};
use crate::{
    certificates::serving::{Issuers, Serving},
    options::Options,
    tasks::Tasks,
};

/// The channels of the steps above.
#[derive(Default)]
pub(crate) struct Trust {
    /// The CAs of a certificate that this replica holds back.
    pub(crate) upcoming: Sender<Issuers>,
    /// What the live replicas need of the leader.
    pub(crate) needs: Sender<Needs>,
    /// `None` until the configurations have been read.
    pub(crate) published: Sender<Option<Published>>,
    /// Whether the API server has been seen to trust this replica. It never turns false again: if the entries are
    /// damaged, going unready would only add an outage to their repair.
    pub(crate) is_trusted: Sender<bool>,
}

impl Trust {
    pub(crate) fn spawn(&self, options: &Options, serving: &Serving, tasks: &mut Tasks) {
        if options.disable_cert_rotation {
            let follower = FileFollower {
                folder: options.webhook_cert_dir.clone(),
                serving: serving.clone(),
                published: self.published.subscribe(),
                upcoming: self.upcoming.clone(),
            };
            tasks.spawn("certificate-files", follower.run());
        }
        let until_trusted =
            changeover::until_trusted(serving.subscribe(), self.published.subscribe(), self.needs.subscribe());
        let is_trusted = self.is_trusted.clone();
        tasks.spawn_once("trust", async move {
            until_trusted.await;
            is_trusted.send_replace(true);
        });
    }
}

//! Finding previews whose record is lost. Only their namespace, on their host, shows them.

use std::collections::BTreeSet;

use eksup_aws::Account;
use eksup_engine::Result;
use futures::future::join_all;

use super::session::Session;

/// The names of the previews on each of `hosts`, which come with their clusters' names, or why that cluster could not be asked.
pub async fn on_hosts<'a>(
    account: &Account,
    hosts: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Vec<(&'a String, Result<BTreeSet<String>>)> {
    let each = hosts.into_iter().map(|(host, cluster)| async move {
        let kube = Session::new(account.environment(host).with_cluster(Some(cluster)), None).kube;
        (host, account.pace().retry(|| kube.preview_names()).await)
    });
    join_all(each).await
}

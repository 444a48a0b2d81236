//! What a preview needs to know of its host's cluster.

use eksup_engine::Result;

use super::Query;

/// The issuer that the preview's roles trust, if it has roles and IAM knows that issuer.
pub(super) async fn issuer(query: &Query<'_>) -> Result<Option<String>> {
    if query.config.service_accounts.is_empty() {
        return Ok(None);
    }
    let target = query.aws.target_or_own();
    let cluster = Box::pin(query.aws.describe_cluster(&target.name)).await?;
    let Some(url) = cluster.and_then(|cluster| cluster.identity?.oidc?.issuer) else {
        return Ok(None);
    };
    let provider = query
        .aws
        .get_oidc_provider(url.trim_start_matches("https://"));
    Ok(Box::pin(provider).await?.map(|provider| provider.issuer))
}

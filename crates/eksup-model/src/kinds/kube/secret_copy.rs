//! A Secret that holds a copy of a secret in AWS.
//!
//! A wanted copy has no data, which is read only to be written. It is compared by the version that
//! it was taken from, and by the server's record of who set each entry, so no digest is stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eksup_config::AwsSecret;
use eksup_engine::{Change, FieldChange, Fields, Kind, REDACTED};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Json, Object, diff, managed_fields, marks};
use crate::names;
use crate::secrets::{Entries, SecretVersion, Selection};

const SOURCE: &str = "source";
const VERSION: &str = "version";
/// With the hash, a name then fits the 63 characters of a volume's.
const READABLE_LIMIT: usize = 54;

/// What to fill a copy with.
#[derive(Clone, Debug)]
pub struct SecretCopy {
    pub secret: AwsSecret,
    pub selection: Selection,
    /// `None` where AWS has not said, and then it cannot be written.
    pub version: Option<SecretVersion>,
}

/// The version that a copy was taken from. It is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub source: String,
    pub version: String,
}

impl From<&SecretVersion> for Origin {
    fn from(version: &SecretVersion) -> Self {
        Self {
            source: version.arn.clone(),
            version: version.label(),
        }
    }
}

impl SecretCopy {
    /// The start of each copy's name.
    pub const PREFIX: &str = "aws-";

    /// A derived name. Each selection has a copy of its own, so that no edit of the file takes an
    /// entry from a Secret that the pods of a failed rollout still start with.
    pub fn name(secret: &AwsSecret, selection: &Selection) -> String {
        let (word, key) = match selection {
            Selection::Whole => ("whole", ""),
            Selection::Key(key) => ("key", key.as_str()),
            Selection::EachKey => ("each", ""),
        };
        let text = format!("{} {key}", secret.name()).to_ascii_lowercase();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let mut readable = format!("{}{}", Self::PREFIX, words.join("-"));
        readable.truncate(READABLE_LIMIT);
        let hash = names::short_hash(&[secret.store.key(), &secret.id, word, key].join("\n"));
        format!("{}-{hash}", readable.trim_end_matches('-'))
    }

    pub(crate) fn object(self, namespace: &str, origin: &Origin) -> Object {
        let metadata = json!({
            "namespace": namespace,
            "name": Self::name(&self.secret, &self.selection),
            "annotations": {
                marks::SOURCE_ANNOTATION: origin.source,
                marks::VERSION_ANNOTATION: origin.version,
            },
        });
        let manifest =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "Opaque"});
        Object {
            copy: Some(Arc::new(self)),
            ..manifest.into()
        }
    }

    /// The fields of a change that say which version it copies, and so what was agreed to.
    pub fn version_fields(change: &Change) -> impl Iterator<Item = &FieldChange> {
        let address = &change.address;
        let is_secret = address.kind() == Object::NAME && address.key().starts_with("secret/");
        (change.fields.iter())
            .filter(move |one| is_secret && [SOURCE, VERSION].contains(&&*one.path))
    }
}

impl Object {
    /// `None` unless it is a copy.
    pub fn origin(&self) -> Option<Origin> {
        let source = self.annotation(marks::SOURCE_ANNOTATION);
        let version = self.annotation(marks::VERSION_ANNOTATION);
        Some(Origin {
            source: source.filter(|_| self.is("secret"))?.to_owned(),
            version: version.unwrap_or_default().to_owned(),
        })
    }

    /// The copy as it is applied.
    pub fn filled_with(&self, Entries(entries): &Entries) -> Self {
        let encoded =
            |(key, value): (&String, &String)| (key.clone(), json!(STANDARD.encode(value)));
        let mut manifest = Value::clone(&self.manifest);
        manifest["data"] = entries.iter().map(encoded).collect::<Map<_, _>>().into();
        manifest["metadata"]["annotations"][marks::ENTRIES_ANNOTATION] =
            entries.len().to_string().into();
        manifest.into()
    }

    /// Whether another has changed, added or removed an entry of this live copy. The server gives an
    /// entry to whoever last changed it, and forgets one that is removed.
    pub fn is_edited_copy(&self) -> bool {
        fn keys(entry: &Value) -> impl Iterator<Item = &str> {
            let members = entry["fieldsV1"]["f:data"].entries();
            members.filter_map(|(member, _)| member.strip_prefix("f:"))
        }
        if self.outline.is_some() {
            return false;
        }
        let own = managed_fields::own_entry(&self.manifest);
        let own: BTreeSet<_> = own.into_iter().flat_map(keys).collect();
        let mut all = managed_fields::entries(&self.manifest)
            .iter()
            .flat_map(keys);
        // `forget` has removed our field set, so only another's tells of an edit.
        if own.is_empty() && self.label(marks::ENVIRONMENT_LABEL).is_none() {
            return all.next().is_some();
        }
        self.annotation(marks::ENTRIES_ANNOTATION) != Some(&own.len().to_string())
            || all.any(|key| !own.contains(key))
    }

    pub(super) fn copy_fields(&self, fields: &mut Fields) {
        let origin = self.origin().unwrap_or_default();
        fields.exact(SOURCE, origin.source);
        fields.exact(VERSION, origin.version);
    }

    /// Empty for any other Secret.
    pub(super) fn copy_summary(&self) -> String {
        let summary = self.origin().and_then(|origin| {
            let secret = AwsSecret::from_arn(&origin.source)?;
            Some(format!("{}, version {}", secret.name(), origin.version))
        });
        summary.unwrap_or_default()
    }

    /// The changes from `live`, be it the Secret or its outline, to this wanted copy.
    pub(super) fn copy_diff(&self, live: &Self) -> Vec<FieldChange> {
        let [before, after] = [live, self].map(|one| one.origin().unwrap_or_default());
        let mut changes = vec![
            FieldChange::new(SOURCE, before.source.into(), after.source.into()),
            FieldChange::new(VERSION, before.version.into(), after.version.into()),
        ];
        changes.retain(|change| change.before != change.after);
        if !changes.is_empty() || live.is_edited_copy() {
            changes.push(FieldChange::new("data", REDACTED.into(), REDACTED.into()));
        }
        if live.outline.is_none() {
            let told_above = [
                marks::CHANGES_ANNOTATION,
                marks::ENTRIES_ANNOTATION,
                marks::SOURCE_ANNOTATION,
                marks::VERSION_ANNOTATION,
            ];
            let mut rest = diff::between(&self.manifest, &live.manifest);
            rest.retain(|change| {
                let annotation = change.key_in("metadata.annotations").unwrap_or_default();
                !change.is("data") && !told_above.contains(&annotation)
            });
            self.redact(live, &mut rest);
            changes.extend(rest);
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use eksup_config::SecretStore::{ParameterStore, SecretsManager};

    use super::*;

    #[test]
    fn a_name_is_readable_valid_and_its_own() {
        let name = |store, id: &str, selection| {
            let id = id.to_owned();
            SecretCopy::name(&AwsSecret { store, id }, &selection)
        };
        let key = |key: &str| Selection::Key(key.to_owned());
        let all = [
            name(SecretsManager, "shop/db", key("url")),
            name(SecretsManager, "shop/db", key("URL")),
            name(SecretsManager, "shop/db/url", Selection::Whole),
            name(SecretsManager, "shop/db/url", Selection::EachKey),
            name(ParameterStore, "shop/db/url", Selection::Whole),
        ];
        assert_eq!(all[0], "aws-shop-db-url-6a67526d");
        assert!(all.iter().all(|one| one.starts_with("aws-shop-db-url-")));
        assert_eq!(BTreeSet::from(all).len(), 5);
        assert_eq!(name(SecretsManager, "_", key("é")).len(), 12);
        assert_eq!(name(SecretsManager, &"A".repeat(512), key("a")).len(), 63);
    }
}

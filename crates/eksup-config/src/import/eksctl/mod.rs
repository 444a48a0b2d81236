//! An eksctl `ClusterConfig` as a draft.

use super::{Draft, environment_name};
use crate::error::Problem;
use crate::tree::{Node, Origin};
use crate::{ConfigErrors, Source, read};

/// `name` and `region` take the place of the file's.
pub fn convert(
    source: Source<'_>,
    name: Option<&str>,
    region: Option<&str>,
) -> Result<Draft, ConfigErrors> {
    crate::with_text(source, |text| {
        let documents = read::yaml::documents(text, &mut Vec::new()).map_err(|one| vec![one])?;
        let root = documents.into_iter().next().unwrap_or_default();
        let of = |path| root.find(path).0.and_then(Node::text);
        let Some(cluster) = name.or(of("metadata.name")) else {
            let hint = "give it `metadata.name`, or pass --name";
            return Err(vec![Problem::new(
                &Origin::Nowhere,
                "",
                "the cluster has no name",
                hint,
            )]);
        };
        let mut draft = Draft::new(&environment_name(cluster));
        draft.set(&["region"], region.or(of("metadata.region")));
        for entry in root.entries() {
            draft.note(&entry.key, "only the name and the region are converted");
        }
        Ok(draft)
    })
}

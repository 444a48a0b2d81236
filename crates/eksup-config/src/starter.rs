//! A first config file, for `eksup init`.

/// What some version of YAML reads as a boolean or as nothing.
pub(crate) const RESERVED: [&str; 9] =
    ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

#[derive(Debug, Clone)]
pub struct Starter {
    pub name: String,
    /// Without one, AWS's usual settings decide.
    pub region: Option<String>,
    pub image: String,
    pub host: String,
    /// The name of a file beside it that holds the JSON Schema.
    pub schema: Option<String>,
}

impl Starter {
    /// The line that costs the most to no purpose in a trial, and what to write in its place.
    pub const SAVING: (&str, &str) = ("nat: perZone", "nat: single");

    pub fn text(&self) -> String {
        let schema = (self.schema.iter())
            .map(|file| format!("# yaml-language-server: $schema=./{file}\n"))
            .collect::<String>();
        let region = match &self.region {
            Some(region) => format!("region: {}", scalar(region)),
            None => "# region: us-east-1".to_owned(),
        };
        let [name, image, host] = [&self.name, &self.image, &self.host].map(|text| scalar(text));
        let nat = Self::SAVING.0;
        let zones = match self.region.as_deref() {
            Some("us-west-1") => "  zones: 2 # an account has only two in this region\n",
            _ => "",
        };
        format!(
            "\
{schema}# `eksup plan` shows what this makes and what it costs. `eksup explain` describes every key.
version: 1
name: {name}
{region}

network:
{zones}  {nat} # `single` is cheaper, but all traffic out then depends on one zone

nodeGroups:
  main:
    instanceTypes: [t3.medium]
    min: 1
    desired: 2
    max: 3

apps:
  web:
    image: {image}
    port: 80 # the port that the image listens on
    host: {host}
"
        )
    }
}

/// Quoted wherever an editor or another tool could read it as anything but this text.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.ends_with(|c: char| c.is_ascii_alphanumeric())
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "-._/:@".contains(c))
        && !RESERVED.contains(&text.to_ascii_lowercase().as_str());
    match is_plain {
        true => text.to_owned(),
        false => serde_json::Value::from(text.replace('$', "$$")).to_string(),
    }
}

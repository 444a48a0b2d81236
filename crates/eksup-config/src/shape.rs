//! What each key accepts, distilled from the schema that the types derive.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::Format;
use crate::{Config, Object};

/// The shape of a whole file.
pub(crate) static ROOT: LazyLock<Shape> = LazyLock::new(|| {
    let schema = schemars::schema_for!(Config).to_value();
    Shape::compile(&schema, &schema["$defs"], None)
});

/// The shape of anything inside free-form settings.
static FREE: LazyLock<Shape> = LazyLock::new(Shape::default);

#[derive(Default)]
pub(crate) struct Shape {
    pub kind: Kind,
    pub description: String,
    /// The default, if it is a constant worth showing.
    pub default: Option<Value>,
    /// Whether the key can be unset.
    pub optional: bool,
    /// Whether `true` and `false` turn it on and off.
    pub switch: bool,
    /// Whether variables are left alone in it.
    pub verbatim: bool,
    /// Whether an empty variable is a value like any other.
    pub may_be_empty: bool,
    /// Whether its free-form values are typed as in a Helm values file.
    pub helm: bool,
}

#[derive(Default)]
pub(crate) enum Kind {
    #[default]
    Free,
    /// A map of free-form values.
    Object,
    Boolean,
    Integer {
        min: u64,
        max: u64,
    },
    Text(Option<Format>),
    Choice(Vec<String>),
    List {
        item: Box<Shape>,
        min: u64,
        max: Option<u64>,
        or_count: bool,
    },
    Map {
        keys: Option<Format>,
        value: Box<Shape>,
    },
    Section(Section),
}

pub(crate) struct Section {
    pub name: String,
    pub description: String,
    pub fields: Vec<(String, Shape)>,
    pub required: Vec<String>,
    /// The keys that a lone value, a list and a boolean stand for.
    pub scalar: Option<String>,
    pub list: Option<String>,
    pub boolean: Option<String>,
}

impl Section {
    pub fn field(&self, key: &str) -> Option<&Shape> {
        self.fields
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, shape)| shape)
    }
}

fn strings(value: &Value) -> Vec<String> {
    let items = value.as_array().into_iter().flatten();
    items.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// A description as one line: doc comments are wrapped.
fn unwrapped(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ")
}

/// Folds a reference, or an alternative to null, into the schema that holds it.
fn flatten(schema: &Value, definitions: &Value) -> Value {
    let mut outer = schema.as_object().cloned().unwrap_or_default();
    let alternatives = schema["anyOf"].as_array().into_iter().flatten();
    let (nulls, others): (Vec<_>, Vec<_>) = alternatives.partition(|one| one["type"] == "null");
    if !nulls.is_empty() || strings(&schema["type"]).contains(&"null".to_owned()) {
        outer.insert("optional".into(), true.into());
    }
    let inner = if let Some((_, name)) = schema["$ref"].as_str().and_then(|to| to.rsplit_once('/'))
    {
        outer.insert("title".into(), name.into());
        &definitions[name]
    } else if let Some(last) = others.last() {
        assert!(
            others.len() == 1 || schema["x-or-count"] == true,
            "the loader cannot read the union {schema}"
        );
        last
    } else {
        return Value::Object(outer);
    };
    let mut merged = match flatten(inner, definitions) {
        Value::Object(inner) => inner,
        _ => Object::new(),
    };
    merged.extend(outer);
    Value::Object(merged)
}

impl Shape {
    /// `format` is that of the list or map that holds the value.
    fn compile(schema: &Value, definitions: &Value, format: Option<Format>) -> Self {
        let schema = flatten(schema, definitions);
        let format_of = |key: &str| Format::deserialize(&schema[key]).ok();
        let format = format_of("x-format").or(format);
        let inner = |key: &str| Box::new(Self::compile(&schema[key], definitions, format));
        let kind = match schema["type"].as_str().or(schema["type"][0].as_str()) {
            Some("boolean") => Kind::Boolean,
            Some("integer") => Kind::Integer {
                min: schema["minimum"].as_u64().unwrap_or(0),
                // AWS and Kubernetes take signed 32-bit numbers.
                max: schema["maximum"].as_u64().unwrap_or(i32::MAX as u64),
            },
            Some("string") if schema["enum"].is_array() => Kind::Choice(strings(&schema["enum"])),
            Some("string") => Kind::Text(format),
            Some("array") => Kind::List {
                item: inner("items"),
                min: schema["minItems"].as_u64().unwrap_or(0),
                max: schema["maxItems"].as_u64(),
                or_count: schema["x-or-count"] == true,
            },
            Some("object") if schema["properties"].is_object() => {
                Kind::Section(Self::section(&schema, definitions))
            }
            Some("object") if schema["additionalProperties"].is_object() => Kind::Map {
                keys: format_of("x-keys"),
                value: inner("additionalProperties"),
            },
            Some("object") => Kind::Object,
            _ => Kind::Free,
        };
        let worth_showing = |default: &&Value| match default {
            Value::Null | Value::Object(_) => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            _ => true,
        };
        Self {
            kind,
            description: unwrapped(&schema),
            default: Some(&schema["default"]).filter(worth_showing).cloned(),
            optional: schema["optional"] == true,
            switch: schema["x-switch"] == true,
            verbatim: schema["x-verbatim"] == true,
            may_be_empty: schema["x-may-be-empty"] == true,
            helm: schema["x-helm"] == true,
        }
    }

    fn section(schema: &Value, definitions: &Value) -> Section {
        let text = |key: &str| schema[key].as_str().map(str::to_owned);
        let name = text("title").unwrap_or_default();
        let required = strings(&schema["required"]);
        let field = |(key, field): (&String, &Value)| {
            let mut shape = Self::compile(field, definitions, None);
            shape.default.take_if(|_| required.contains(key));
            (key.clone(), shape)
        };
        Section {
            description: unwrapped(definitions.get(&name).unwrap_or(schema)),
            name,
            fields: schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(field)
                .collect(),
            required,
            scalar: text("x-scalar"),
            list: text("x-list"),
            boolean: text("x-bool"),
        }
    }

    /// The shape of a key's value, or of a list's items.
    pub fn child(&self, key: &str) -> Option<&Shape> {
        match &self.kind {
            Kind::Section(section) => section.field(key),
            Kind::Map { value: inner, .. } | Kind::List { item: inner, .. } => Some(inner),
            Kind::Free | Kind::Object => Some(&FREE),
            _ => None,
        }
    }
}

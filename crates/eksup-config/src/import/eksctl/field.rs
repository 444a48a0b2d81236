//! A place in the eksctl file. Reading a value marks it, so that all the rest can be named.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::unread;
use crate::import::{Note, variables};
use crate::read::free_form;
use crate::tree::{Data, Node, Origin, child};

#[derive(Default)]
pub(super) struct Ledger {
    /// The addresses of the nodes that have been dealt with, each with all that is below it.
    taken: RefCell<HashSet<*const Node>>,
    /// For each map or list that was looked into, the keys that were asked for.
    asked: RefCell<HashMap<*const Node, Vec<&'static str>>>,
    /// The variables in the values that were read.
    pub variables: RefCell<BTreeSet<String>>,
}

/// A key of the file, which may be absent.
#[derive(Clone)]
pub(super) struct Field<'a> {
    node: Option<&'a Node>,
    ledger: &'a Ledger,
    /// As in `nodeGroups[0].ssh`.
    pub path: String,
    /// Its own place, or else that of the nearest key above it.
    pub origin: &'a Origin,
}

impl<'a> Field<'a> {
    pub fn root(node: &'a Node, ledger: &'a Ledger) -> Self {
        Self {
            node: Some(node),
            ledger,
            path: String::new(),
            origin: &Origin::Nowhere,
        }
    }

    fn below(&self, path: String, found: Option<(&'a Node, &'a Origin)>) -> Self {
        Self {
            node: found.map(|(node, _)| node),
            ledger: self.ledger,
            path,
            origin: found.map_or(self.origin, |(_, origin)| origin),
        }
    }

    fn ask(&self, key: Option<&'static str>) {
        if let Some(node) = self.node {
            let mut asked = self.ledger.asked.borrow_mut();
            asked.entry(node).or_default().extend(key);
        }
    }

    /// Follows dotted keys. Like eksctl, it ignores their letter case.
    pub fn at(&self, keys: &'static str) -> Self {
        keys.split('.').fold(self.clone(), |field, key| {
            field.ask(Some(key));
            let entries = field.node.map(Node::entries).unwrap_or_default();
            let entry = entries.iter().find(|one| one.key.eq_ignore_ascii_case(key));
            let path = child(&field.path, entry.map_or(key, |one| &one.key));
            let inner = field.below(path, entry.map(|one| (&one.value, &one.origin)));
            inner.ask(None);
            inner
        })
    }

    pub fn items(&self) -> Vec<Self> {
        let items = self.node.map(Node::items).unwrap_or_default().iter();
        (items.enumerate())
            .map(|(at, one)| self.below(format!("{}[{at}]", self.path), Some((one, &one.origin))))
            .collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let entries = self.node.map(Node::entries).unwrap_or_default().iter();
        let field = |key, found| self.below(child(&self.path, key), Some(found));
        entries
            .map(|one| (one.key.as_str(), field(&one.key, (&one.value, &one.origin))))
            .collect()
    }

    /// Whether it is there, and is neither null nor empty.
    pub fn is_given(&self) -> bool {
        self.node.is_some_and(|node| match &node.data {
            Data::Scalar { text, .. } => !text.is_empty(),
            Data::List(items) => !items.is_empty(),
            Data::Map(entries) => !entries.is_empty(),
            Data::Null | Data::Broken => false,
        })
    }

    pub fn is_empty_list(&self) -> bool {
        (self.node).is_some_and(|node| matches!(&node.data, Data::List(items) if items.is_empty()))
    }

    /// Whether any value that has been read so far has a variable.
    pub fn is_in_template(&self) -> bool {
        !self.ledger.variables.borrow().is_empty()
    }

    /// Marks it as dealt with. The caller has carried it over, or has said why not.
    pub fn take(&self) {
        self.ledger
            .taken
            .borrow_mut()
            .extend(self.node.map(std::ptr::from_ref));
    }

    /// Its text as it is written, without marking it.
    pub fn peek(&self) -> Option<&'a str> {
        self.node?.text().filter(|text| !text.is_empty())
    }

    pub fn peek_flag(&self) -> Option<bool> {
        self.node?.boolean()
    }

    pub fn has_variables(&self) -> bool {
        (self.peek()).is_some_and(|text| variables::names(&braced(text)).next().is_some())
    }

    pub fn text(&self) -> Option<String> {
        let text = self.keep_variables(self.peek()?);
        self.take();
        Some(text)
    }

    /// The texts of a list. A lone one counts as a list.
    pub fn texts(&self) -> Vec<String> {
        let listed = self.items().into_iter().filter_map(|item| item.text());
        self.text().into_iter().chain(listed).collect()
    }

    pub fn flag(&self) -> Option<bool> {
        self.peek_flag().inspect(|_| self.take())
    }

    pub fn is_on(&self) -> bool {
        self.flag() == Some(true)
    }

    /// A single value for a key that takes the same in eksup, be it text, a number or a boolean.
    pub fn value(&self) -> Option<Value> {
        let text = self.text()?;
        Some(crate::typed_without_loss(&text).unwrap_or(text.into()))
    }

    /// Marks it if it says one of `words`, which need nothing to be written.
    pub fn accept(&self, words: &[&str]) -> bool {
        let says = |word: &&str| match self.peek_flag() {
            Some(flag) => flag.to_string() == *word,
            None => self
                .peek()
                .is_some_and(|text| text.eq_ignore_ascii_case(word)),
        };
        let is_said = words.iter().any(says);
        if is_said {
            self.take();
        }
        is_said
    }

    /// A free-form map, typed as eksctl's reader of YAML types it.
    pub fn document(&self) -> Option<Value> {
        let node = self.node.filter(|node| !node.entries().is_empty())?;
        self.take();
        Some(free_form::typed(node, true))
    }

    /// All of it, with each single value as text.
    pub fn as_texts(&self) -> Value {
        self.take();
        match self.node.map(|node| &node.data) {
            Some(Data::List(_)) => self.items().iter().map(Self::as_texts).collect(),
            Some(Data::Map(_)) => (self.entries().iter())
                .map(|(key, one)| (*key, one.as_texts()))
                .collect(),
            _ => self.text().unwrap_or_default().into(),
        }
    }

    pub fn keep_variables(&self, text: &str) -> String {
        let text = braced(text);
        let names = variables::names(&text).map(str::to_owned);
        self.ledger.variables.borrow_mut().extend(names);
        text
    }

    /// Each highest key below this one that nothing has dealt with.
    pub fn unread(&self, notes: &mut Vec<Note>) {
        self.collect_unread("", &[], notes);
    }

    fn collect_unread(&self, key: &str, siblings: &[&'static str], notes: &mut Vec<Note>) {
        let Some(node) = self.node else { return };
        let address = std::ptr::from_ref(node);
        if self.ledger.taken.borrow().contains(&address) {
            return;
        }
        let asked = self.ledger.asked.borrow().get(&address).cloned();
        let inner = self.items().into_iter().map(|item| ("", item));
        let inner: Vec<_> = inner.chain(self.entries()).collect();
        let is_touched =
            |(_, one): &(&str, Self)| one.node.is_some_and(|node| self.ledger.knows(node));
        let has_keys_asked = asked.as_ref().is_some_and(|keys| !keys.is_empty());
        if inner.iter().any(is_touched) || (has_keys_asked && !node.entries().is_empty()) {
            for (key, one) in inner {
                one.collect_unread(key, asked.as_deref().unwrap_or_default(), notes);
            }
        } else if self.is_given() || (asked.is_none() && !key.is_empty()) {
            let reason = match asked {
                Some(_) if self.has_variables() => unread::VARIABLE.to_owned(),
                Some(_) => unread::VALUE.to_owned(),
                None => unread::reason(key, siblings),
            };
            let key = self.path.clone();
            notes.push(Note { key, reason });
        }
    }
}

impl Ledger {
    fn knows(&self, node: &Node) -> bool {
        let address = std::ptr::from_ref(node);
        self.taken.borrow().contains(&address) || self.asked.borrow().contains_key(&address)
    }
}

/// The shell's other forms of a variable, as eksup writes them: `$A`, `${A[0]}` and `${A:=default}`
/// become `${A}`, `${A_0}` and `${A:-default}`.
fn braced(text: &str) -> String {
    const FORMS: [(&str, &str); 3] = [
        (r"\$([A-Z][A-Z0-9_]*)\b", "$${$1}"),
        (r"\$\{(\w+)\[(\d+)\]\}", "$${${1}_$2}"),
        (r"\$\{([A-Z]\w*)(?::=|=|-)", "$${$1:-"),
    ];
    static PATTERNS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let compiled = |(pattern, ours)| Some((Regex::new(pattern).ok()?, ours));
        FORMS.into_iter().filter_map(compiled).collect()
    });
    (PATTERNS.iter()).fold(text.to_owned(), |text, (pattern, ours)| {
        pattern.replace_all(&text, *ours).into_owned()
    })
}

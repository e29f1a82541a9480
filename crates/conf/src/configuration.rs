//! Reading resolved values.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};

use crate::key::PLACEHOLDER;
use crate::value::trim;
use crate::{ConfError, Daemon, Environment, Key, Origin, Value, stock, variables, xml};

/// One key's value before variables are substituted.
#[derive(Clone)]
pub(crate) struct Entry {
    pub value: Cow<'static, str>,
    pub origin: Origin,
    /// The deprecated name that the site used for the key.
    pub old_name: Option<&'static str>,
}

pub(crate) type Entries = BTreeMap<Cow<'static, str>, Entry>;

/// The properties of each site file, including those that lost to another.
pub(crate) type Files = BTreeMap<&'static str, Vec<xml::Property>>;

#[derive(Clone)]
pub(crate) struct Settings {
    pub entries: Entries,
    pub environment: Environment,
    pub dir: Option<PathBuf>,
    pub daemon: Option<Daemon>,
    /// What made each final key final.
    pub finals: HashMap<Cow<'static, str>, Origin>,
    pub files: Files,
}

/// A site's settings over Hadoop's defaults. Clones share what the files say, also after [`Self::set`].
#[derive(Clone)]
pub struct Configuration {
    pub(crate) loaded: Arc<Settings>,
    /// What has been set since.
    pub(crate) overrides: Arc<Entries>,
}

impl Configuration {
    /// Hadoop's defaults with these keys set.
    pub fn from_pairs<N: AsRef<str>, V: ToString>(pairs: impl IntoIterator<Item = (N, V)>) -> Self {
        let mut conf = Self::defaults();
        for (name, value) in pairs {
            conf.set(name.as_ref(), value);
        }
        conf
    }

    /// Sets a key over whatever the files say, `final` or not. The setting survives [`Self::reload`].
    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        let entries = Arc::make_mut(&mut self.overrides);
        for name in stock::current_names(trim(name)) {
            entries.insert(
                name.to_owned().into(),
                Entry { value: value.to_string().into(), origin: Origin::Override, old_name: None },
            );
        }
        self
    }

    /// The absolute path of the folder that this was loaded from.
    pub fn dir(&self) -> Option<&Path> {
        self.loaded.dir.as_deref()
    }

    /// The daemon that this was loaded for.
    pub fn daemon(&self) -> Option<Daemon> {
        self.loaded.daemon
    }

    /// The variables and system properties that a Java daemon would have on this folder, after Hadoop's
    /// scripts and `hadoop-env.sh`.
    pub fn environment(&self) -> &Environment {
        &self.loaded.environment
    }

    /// The site's value, or else the key's own default, or else Hadoop's.
    pub fn get<T: Value>(&self, key: &Key<T>) -> Result<T, ConfError> {
        self.get_strictly(key).or_else(|error| {
            let default =
                T::FALLS_BACK_TO_DEFAULT.then(|| key.default.or_else(|| stock::default_of(key.name())));
            default.and_then(|text| self.parse(key, text).ok()).ok_or(error)
        })
    }

    pub(crate) fn get_strictly<T: Value>(&self, key: &Key<T>) -> Result<T, ConfError> {
        let text = key.default.filter(|_| !self.is_set(key)).or_else(|| self.raw(key.name()));
        self.parse(key, text).map_err(|reason| self.invalid(key, reason))
    }

    fn parse<T: Value>(&self, key: &Key<T>, text: Option<&str>) -> Result<T, String> {
        let Some(text) = text else { return T::absent().ok_or_else(|| "must be set".to_owned()) };
        let text = self.expand(text)?;
        T::parse(if key.format.untrimmed { &text } else { trim(&text) }, &key.format)
    }

    /// Whether the value comes from the site, not from a default.
    pub fn is_set<T>(&self, key: &Key<T>) -> bool {
        self.is_set_by_name(key.name())
    }

    pub fn is_set_by_name(&self, name: &str) -> bool {
        self.origin(name).is_some_and(|origin| !matches!(origin, Origin::Default(_)))
    }

    /// Whether a file has barred later ones from setting the key.
    pub fn is_final(&self, name: &str) -> bool {
        self.loaded.finals.contains_key(name)
    }

    /// What Hadoop's `Configuration.get` returns: variables substituted, white space kept.
    pub fn lookup(&self, name: &str) -> Result<Option<String>, ConfError> {
        let expanded = self.raw(name).map(|text| self.expand(text)).transpose();
        Ok(expanded.map_err(|reason| self.invalid_by_name(name, reason))?.map(Cow::into_owned))
    }

    /// The value as written.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.entry(name).map(|entry| &*entry.value)
    }

    pub fn origin(&self, name: &str) -> Option<&Origin> {
        self.entry(name).map(|entry| &entry.origin)
    }

    /// Every key with its resolved value, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, String)> {
        self.with_prefix("")
    }

    /// Each deprecated key whose replacement has a value, with that value.
    pub fn deprecated_aliases(&self) -> impl Iterator<Item = (&str, String)> {
        stock::DEPRECATIONS.keys().filter_map(|&old| Some((old, self.expand_or_keep(self.raw(old)?))))
    }

    /// The keys whose names start with `prefix`, by full name, defaults included. A value whose variables
    /// form a cycle comes as written.
    pub fn with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, String)> {
        self.entries_with_prefix(prefix).map(|(name, entry)| (name, self.expand_or_keep(&entry.value)))
    }

    /// The parts for which a family with one `{}` has a value.
    pub fn members<T>(&self, family: &Key<T>) -> Vec<String> {
        let (before, after) = family.name().split_once(PLACEHOLDER).expect("the key is declared with a {}");
        let parts =
            self.entries_with_prefix(before).filter_map(|(name, _)| name[before.len()..].strip_suffix(after));
        parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
    }

    /// The site's own settings with their resolved values, to lay over the defaults of a JVM's Hadoop.
    pub fn site_settings(&self) -> Vec<(String, String)> {
        let settings = self.iter().filter(|(name, _)| self.is_set_by_name(name));
        settings.map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// The site's own settings as one Hadoop XML file, with variables left as written.
    pub fn to_xml(&self) -> String {
        xml::to_xml(self.site_names().filter_map(|name| Some((name, self.raw(name)?))))
    }

    /// An error that names the key, its value, and the file and line that set it.
    pub fn invalid<T>(&self, key: &Key<T>, reason: impl fmt::Display) -> ConfError {
        match key.default {
            Some(default) if !self.is_set(key) => ConfError::Invalid {
                key: key.name().to_owned(),
                value: Some(self.expand_or_keep(default)),
                origin: None,
                reason: reason.to_string(),
            },
            _ => self.invalid_by_name(key.name(), reason),
        }
    }

    pub fn invalid_by_name(&self, name: &str, reason: impl fmt::Display) -> ConfError {
        // A default such as `${yarn.resourcemanager.hostname}:8032` is wrong because of the key that it names.
        let parts =
            self.raw(name).filter(|_| !self.is_set_by_name(name)).into_iter().flat_map(variables::names);
        let cause =
            parts.filter(|part| self.is_set_by_name(part)).find_map(|part| Some((part, self.origin(part)?)));
        ConfError::Invalid {
            key: self.name_as_written(name).to_owned(),
            value: self.raw(name).map(|text| self.expand_or_keep(text)),
            origin: self.origin(name).cloned(),
            reason: match cause {
                Some((part, origin)) => format!("{reason} (from {part}, {origin})"),
                None => reason.to_string(),
            },
        }
    }

    /// The keys that the site sets.
    pub(crate) fn site_names(&self) -> impl Iterator<Item = &str> {
        let entries = self.entries_with_prefix("");
        entries.filter(|(_, entry)| !matches!(entry.origin, Origin::Default(_))).map(|(name, _)| name)
    }

    pub(crate) fn name_as_written<'a>(&self, name: &'a str) -> &'a str {
        self.entry(name).and_then(|entry| entry.old_name).unwrap_or(name)
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        let name = stock::current_name(trim(name));
        self.overrides.get(name).or_else(|| self.loaded.entries.get(name))
    }

    pub(crate) fn entries_with_prefix<'a>(
        &'a self,
        prefix: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Entry)> {
        let [overrides, loaded] = [&*self.overrides, &self.loaded.entries].map(|entries| {
            let from_prefix = entries.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
            from_prefix
                .map(|(name, entry)| (&**name, entry))
                .take_while(move |(name, _)| name.starts_with(prefix))
        });
        overrides.merge_join_by(loaded, |left, right| left.0.cmp(right.0)).map(EitherOrBoth::into_left)
    }

    fn expand<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, String> {
        variables::expand(text, &self.loaded.environment, |name| self.raw(name))
    }

    fn expand_or_keep(&self, text: &str) -> String {
        self.expand(text).map_or_else(|_| text.to_owned(), Cow::into_owned)
    }
}

/// Shows no values, since some are secrets.
impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Configuration").field("dir", &self.loaded.dir).finish_non_exhaustive()
    }
}

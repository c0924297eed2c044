//! Which value of a setting is in force, and where it came from.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::route::channel_key;
use crate::{DropPolicy, Message, Mode, Name, Overrides, Requester, Settings, Work, duration};

const DEFAULT_WINDOW: Duration = Duration::from_millis(500);
const DEFAULT_CAP: usize = 20;

/// Where a setting came from. Earlier sources win. It displays as an explanation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The message itself.
    Message,
    /// The override that the owner stored for their messages in the session.
    Owner,
    /// The override stored for the whole session.
    Session,
    /// The settings for the channel.
    Channel,
    /// The default that the channel's plugin registered.
    Plugin,
    /// The settings for all channels.
    Config,
    /// The built-in default.
    Default,
}

/// A value in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting<V> {
    /// The value.
    pub value: V,
    /// Where it came from.
    pub source: Source,
}

/// The settings in force for an owner's messages in a session and channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InForce {
    /// The mode.
    pub mode: Setting<Mode>,
    /// The quiet window.
    pub debounce: Setting<Duration>,
    /// The cap.
    pub cap: Setting<usize>,
    /// The drop policy.
    pub drop: Setting<DropPolicy>,
}

/// The settings, with what plugins and `/queue` have added to them.
#[derive(Debug)]
pub(crate) struct Resolver {
    pub(crate) settings: Settings,
    plugins: BTreeMap<Name, Overrides>,
    /// By session and owner. No owner stands for the whole session.
    stored: BTreeMap<(Name, Option<Name>), Overrides>,
}

impl Resolver {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { settings, plugins: BTreeMap::new(), stored: BTreeMap::new() }
    }

    pub(crate) fn register_window(&mut self, channel: &str, window: Duration) {
        self.plugins.insert(channel_key(channel), Overrides::NONE.with_debounce(window));
    }

    /// What is stored for that owner in a session, or with no owner for the whole session.
    pub(crate) fn stored_override(&self, session: &Name, owner: Option<&Name>) -> Overrides {
        self.stored.get(&(session.clone(), owner.cloned())).copied().unwrap_or_default()
    }

    /// Replaces an override, and gives the one before. An empty one is not kept.
    pub(crate) fn store(&mut self, session: Name, owner: Option<Name>, overrides: Overrides) -> Option<Overrides> {
        if overrides == Overrides::NONE {
            self.stored.remove(&(session, owner))
        } else {
            self.stored.insert((session, owner), overrides)
        }
    }

    /// The session and owner of each override.
    pub(crate) fn stored_keys(&self) -> impl Iterator<Item = &(Name, Option<Name>)> {
        self.stored.keys()
    }

    /// Who has stored an override in a session.
    pub(crate) fn owners_in(&self, session: &Name) -> Vec<Option<Name>> {
        let keys = self.stored.range((session.clone(), None)..).map(|(key, _)| key);
        keys.take_while(|(other, _)| other == session).map(|(_, owner)| owner.clone()).collect()
    }

    pub(crate) fn in_force(&self, session: &Name, channel: &str, by: &Requester) -> InForce {
        let layers = self.layers(session, &channel_key(channel), by, &Overrides::NONE);
        InForce { mode: layers.mode(), debounce: layers.window(), cap: layers.cap(), drop: layers.drop() }
    }

    /// Tasks and children have none.
    pub(crate) fn mode_of<P>(&self, work: &Work<P>) -> Option<Mode> {
        work.message().filter(|message| message.parent().is_none()).map(|message| self.layers_of(message).mode().value)
    }

    pub(crate) fn layers_of<'a, P>(&'a self, message: &'a Message<P>) -> Layers<'a> {
        let details = message.details();
        self.layers(&message.session, &details.route.channel, &details.from, &details.own)
    }

    fn layers<'a>(&'a self, session: &Name, channel: &Name, from: &Requester, own: &'a Overrides) -> Layers<'a> {
        let mut layers = [Some(own), None, None, None, None, Some(&self.settings.defaults)];
        if !self.stored.is_empty() {
            layers[1] = from.owner.as_ref().and_then(|owner| self.stored.get(&(session.clone(), Some(owner.clone()))));
            layers[2] = self.stored.get(&(session.clone(), None));
        }
        if !self.settings.channels.is_empty() || !self.plugins.is_empty() {
            layers[3] = self.settings.channels.get(channel);
            layers[4] = self.plugins.get(channel);
        }
        Layers { layers, confined: from.confined_to().is_some() }
    }
}

/// What each source says for one message, in order of precedence.
#[derive(Clone, Copy)]
pub(crate) struct Layers<'a> {
    layers: [Option<&'a Overrides>; 6],
    /// The sender chooses for their own messages only.
    confined: bool,
}

impl Layers<'_> {
    const SOURCES: [Source; 6] =
        [Source::Message, Source::Owner, Source::Session, Source::Channel, Source::Plugin, Source::Config];

    pub(crate) fn mode(&self) -> Setting<Mode> {
        self.pick(|layer| layer.mode, Mode::default())
    }

    pub(crate) fn window(&self) -> Setting<Duration> {
        self.pick(|layer| layer.debounce, DEFAULT_WINDOW)
    }

    pub(crate) fn cap(&self) -> Setting<usize> {
        self.pick(Overrides::usable_cap, DEFAULT_CAP)
    }

    pub(crate) fn drop(&self) -> Setting<DropPolicy> {
        self.pick(|layer| layer.drop, DropPolicy::default())
    }

    /// Whether a value from `source` is one owner's choice, which must not touch other owners' messages.
    pub(crate) fn is_personal(&self, source: Source) -> bool {
        source == Source::Owner || (source == Source::Message && self.confined)
    }

    pub(crate) fn without_personal(mut self) -> Self {
        for (index, source) in Self::SOURCES.into_iter().enumerate() {
            if self.is_personal(source) {
                self.layers[index] = None;
            }
        }
        self
    }

    fn pick<V>(&self, field: impl Fn(&Overrides) -> Option<V>, default: V) -> Setting<V> {
        let mut layers = self.layers.iter().zip(Self::SOURCES);
        let chosen = layers.find_map(|(layer, source)| Some(Setting { value: field((*layer)?)?, source }));
        chosen.unwrap_or(Setting { value: default, source: Source::Default })
    }
}

/// As plain values: `mode`, `debounceMs`, `cap` and `drop`.
impl Serialize for InForce {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("InForce", 4)?;
        object.serialize_field("mode", &self.mode.value)?;
        object.serialize_field("debounceMs", &duration::millis(self.debounce.value))?;
        object.serialize_field("cap", &self.cap.value)?;
        object.serialize_field("drop", &self.drop.value)?;
        object.end()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Message => "this message",
            Self::Owner => "your override",
            Self::Session => "session override",
            Self::Channel => "configured for this channel",
            Self::Plugin => "the channel's default",
            Self::Config => "configured",
            Self::Default => "default",
        })
    }
}

impl fmt::Display for InForce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mode, debounce, cap, drop } = self;
        write!(f, "mode {} ({}), ", mode.value, mode.source)?;
        write!(f, "debounce {} ({}), ", duration::format(debounce.value), debounce.source)?;
        write!(f, "cap {} ({}), drop {} ({})", cap.value, cap.source, drop.value, drop.source)
    }
}

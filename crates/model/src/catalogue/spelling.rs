use std::{collections::HashMap, sync::LazyLock};

use super::{
    Form, Model, Switching,
    models::MODELS,
    words::{cleaned, fused, significant},
};
use crate::{catalogue::CustomAccelerator, keywords, table};

keywords! {
    /// Whose spelling a name is. The same word can mean different cards to different providers.
    Dialect {
        /// The driver's name, a canonical name, or anything typed by a person.
        Any = "any",
        /// The board part of a vGPU name.
        Vgpu = "vgpu",
        /// Nebius labels.
        Nebius = "nebius",
        /// GKE labels.
        Gke = "gke",
        /// Karpenter and EKS Auto Mode labels.
        Karpenter = "karpenter",
        /// CoreWeave labels.
        CoreWeave = "coreweave",
    }
}

/// The part of a GPU that one unit of a resource stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Slice {
    /// A MIG profile such as `1g.10gb`, or `INVALID` for a layout that the strategy cannot express.
    Mig(String),
    /// A vGPU profile.
    Vgpu {
        /// The profile, such as `4Q` or `2-48Q`.
        profile: String,
        /// Its memory.
        memory_gb: u32,
    },
    /// An AMD partition mode such as `cpx_nps4`.
    Partition(String),
}

/// What a spelling says about a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Product {
    /// The canonical model name.
    pub name: String,
    /// The catalogue's row, if it has one.
    pub model: Option<&'static Model>,
    /// How it is mounted.
    pub form: Option<Form>,
    /// The part of the GPU that is meant; `None` for all of it.
    pub slice: Option<Slice>,
    stated_memory_gb: Option<u32>,
}

/// What a known spelling stands for: a model, and its memory where the spelling implies it.
type Meaning = (&'static Model, Option<u32>);

static SPELLINGS: LazyLock<HashMap<(Dialect, String), Meaning>> = LazyLock::new(|| {
    let key = |dialect, spelling| (dialect, fused(&significant(spelling)));
    let listed = table::rows(include_str!("../../data/spellings.txt"), |[spelling, dialect, name, memory]| {
        let model = MODELS.iter().find(|model| model.name == name)?;
        Some((key(dialect.parse().ok()?, spelling), (model, table::optional(memory).ok()?)))
    });
    MODELS.iter().map(|model| (key(Dialect::Any, model.name), (model, None))).chain(listed).collect()
});

/// Leaves room for a slice within a label value's 63 characters.
const MAX_NAME_LENGTH: usize = 40;
const MAX_PROFILE_LENGTH: usize = 17;

impl Product {
    /// Reads any spelling. `None` if it names nothing at all.
    pub fn read(spelling: &str, dialect: Dialect, custom: &[CustomAccelerator]) -> Option<Self> {
        let (board, mig) = split_mig(spelling);
        let mut words = significant(board);
        let vgpu = take_vgpu_profile(&mut words);
        if words.is_empty() {
            return None;
        }
        let dialect = if vgpu.is_some() { Dialect::Vgpu } else { dialect };

        let mut product = Self::known(&words, dialect).unwrap_or_else(|| Self::unknown(&words));
        product.slice = mig.or(vgpu);
        Some(match custom_name(&words, custom) {
            Some(name) => Self { name, ..product },
            None if custom.is_empty() => product,
            None => product.renamed(custom),
        })
    }

    /// The same product under the policy's name for its model, if the policy has one.
    #[must_use]
    pub fn renamed(&self, custom: &[CustomAccelerator]) -> Self {
        let name = custom_name(&significant(&self.name), custom).unwrap_or_else(|| self.name.clone());
        Self { name, ..self.clone() }
    }

    /// The whole GPU that this is a slice of.
    #[must_use]
    pub fn whole(self) -> Self {
        Self { slice: None, ..self }
    }

    /// The longest known spelling that `words` start with, provided that the rest only describes that model.
    fn known(words: &[String], dialect: Dialect) -> Option<Self> {
        const MAX_SPELLING_LENGTH: usize = 8;
        let (&(model, implied_memory), rest) = (1..=words.len().min(MAX_SPELLING_LENGTH)).rev().find_map(|length| {
            let spelling = fused(&words[..length]);
            let meaning =
                [dialect, Dialect::Any].iter().find_map(|dialect| SPELLINGS.get(&(*dialect, spelling.clone())));
            Some((meaning?, &words[length..]))
        })?;

        let mut form = None;
        let mut memory = implied_memory;
        let mut plain = model.plain_form;
        for word in rest {
            match Detail::of(word)? {
                Detail::Form(stated) => form = Some(stated),
                Detail::Memory(stated) => memory = Some(stated),
                Detail::Suggests(suggested) => plain = plain.or(Some(suggested)),
                Detail::UnusualForm => plain = None,
                Detail::Nothing => {}
            }
        }
        let plain = match dialect {
            // These clouds rent a model that comes in several forms only on SXM boards.
            Dialect::Nebius | Dialect::Gke | Dialect::Karpenter if model.comes_as(Form::Sxm) => Some(Form::Sxm),
            // A guest cannot tell how the host's GPU is mounted.
            Dialect::Vgpu if model.comes_as(Form::Sxm) => None,
            _ => plain,
        };
        let model = model.with_memory(memory);
        Some(Self {
            name: model.name.to_owned(),
            model: Some(model),
            form: form.or(plain),
            slice: None,
            stated_memory_gb: memory,
        })
    }

    fn unknown(words: &[String]) -> Self {
        let form = words.iter().find_map(|word| match Detail::of(word) {
            Some(Detail::Form(form)) => Some(form),
            _ => None,
        });
        Self {
            name: shortened(&cleaned(words), MAX_NAME_LENGTH),
            model: None,
            form,
            slice: None,
            stated_memory_gb: None,
        }
    }

    /// Adds what another label says about the same GPU. A label about a different model is ignored.
    #[must_use]
    pub fn refined_by(mut self, other: &Self) -> Self {
        let (Some(ours), Some(theirs)) = (self.model, other.model) else { return self };
        if ours.base.unwrap_or(ours.name) != theirs.base.unwrap_or(theirs.name) {
            return self;
        }
        self.form = self.form.or(other.form);
        let sizes_agree =
            self.stated_memory_gb.is_none_or(|memory| other.memory_gb().is_none_or(|theirs| theirs == memory));
        if theirs.base == Some(ours.name) && sizes_agree {
            self = self.as_model(theirs);
        }
        self.with_memory(other.stated_memory_gb)
    }

    /// Adds the memory of the whole card, unless the name gave it.
    #[must_use]
    pub fn with_memory(mut self, memory_gb: Option<u32>) -> Self {
        let Some(model) = self.model else { return self };
        if self.stated_memory_gb.is_some() {
            return self;
        }
        if self.memory_gb().is_none() {
            self.stated_memory_gb = memory_gb;
        }
        self.as_model(model.with_memory(memory_gb))
    }

    fn as_model(&self, model: &'static Model) -> Self {
        let renamed_by_policy = self.model.is_some_and(|current| current.name != self.name);
        let name = if renamed_by_policy { self.name.clone() } else { model.name.to_owned() };
        Self { name, model: Some(model), ..self.clone() }
    }

    /// The memory of the whole card.
    pub fn memory_gb(&self) -> Option<u32> {
        self.stated_memory_gb.or_else(|| self.model?.memory_gb(self.form))
    }

    /// The name for schedulers: the model, then the slice after an underscore.
    ///
    /// A dash would not do, because SkyPilot takes `h100-anything` for a whole H100.
    pub fn accelerator(&self) -> String {
        self.accelerator_of(self.slice.as_ref())
    }

    /// The name for schedulers of one `slice` of this GPU.
    pub fn accelerator_of(&self, slice: Option<&Slice>) -> String {
        let name = &self.name;
        match slice {
            None => name.clone(),
            Some(Slice::Vgpu { memory_gb, .. }) if self.least_memory_gb().is_some_and(|card| *memory_gb >= card) => {
                name.clone()
            }
            Some(Slice::Vgpu { profile, .. }) => format!("{name}_vGPU_{profile}"),
            Some(Slice::Mig(profile)) => {
                format!("{name}_MIG_{}", shortened(profile, MAX_PROFILE_LENGTH))
            }
            Some(Slice::Partition(mode)) => format!("{name}_{}", mode.to_uppercase()),
        }
    }

    /// Whether the spelling asks for more memory than its canonical name promises, as `H100-NVL` does.
    pub fn is_larger_than_its_name(&self) -> bool {
        if self.slice.is_some() {
            return false;
        }
        let (Some(model), Some(memory)) = (self.model, self.memory_gb()) else { return false };
        let has_variant = MODELS.iter().any(|variant| variant.base == Some(model.name) && variant.name.ends_with("GB"));
        model.forms.iter().any(|(_, size)| size.map_or(!has_variant, |size| size < memory))
    }

    /// The least memory that a card of this name has.
    fn least_memory_gb(&self) -> Option<u32> {
        self.memory_gb().or_else(|| self.model?.forms.iter().filter_map(|(_, size)| *size).min())
    }

    /// How many MIG devices of `profile` fill one GPU: compute slices and memory both limit it.
    pub fn mig_devices_per_gpu(&self, profile: &str) -> Option<u32> {
        let mut parts = profile.split('.');
        let compute: u32 = parts.next()?.strip_suffix('g')?.parse().ok()?;
        let memory: u32 = parts.next()?.strip_suffix("gb")?.parse().ok()?;
        if parts.next() == Some("me") {
            // A GPU has one set of media engines.
            return Some(1);
        }
        let by_compute = self.model?.mig_slices?.checked_div(compute)?;
        let by_memory = self.memory_gb().and_then(|card| card.saturating_add(memory / 2).checked_div(memory));
        let devices = by_memory.map_or(by_compute, |by_memory| by_memory.min(by_compute));
        (devices > 0).then_some(devices)
    }

    /// Whether a node with `gpus` of these has NVSwitches; `None` if that cannot be told yet.
    pub fn has_nvswitch(&self, gpus: Option<u32>) -> Option<bool> {
        // Four-GPU boards link their GPUs directly, and a guest with part of a board sees no switch.
        let fills_board = gpus.map(|gpus| gpus > 4);
        match (self.model.map(|model| model.switching), self.form) {
            // With one GPU it is a workstation.
            (Some(Some(Switching::Rack)), _) => Some(gpus != Some(1)),
            (Some(None), _) | (_, Some(Form::Pcie | Form::Nvl)) => Some(false),
            (_, Some(Form::Sxm)) => fills_board,
            _ => fills_board.filter(|fills| !fills),
        }
    }
}

fn custom_name(words: &[String], custom: &[CustomAccelerator]) -> Option<String> {
    let spells = |spelling: &String| fused(&significant(spelling)) == fused(words);
    custom.iter().find(|entry| entry.spellings.iter().chain([&entry.name]).any(spells)).map(|entry| entry.name.clone())
}

/// A word after the model that describes it without making it another model.
enum Detail {
    Form(Form),
    Memory(u32),
    /// The form to assume if no other word gives one.
    Suggests(Form),
    UnusualForm,
    Nothing,
}

impl Detail {
    fn of(word: &str) -> Option<Self> {
        /// Memory types, cooling, board revisions and virtualization.
        const SAME_MODEL: [&str; 13] =
            ["HBM2E", "HBM3E", "AC", "PC", "N", "LS", "OAM", "WORKSTATION", "200", "210", "VF", "DC", "VWS"];
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let memory = word.strip_suffix("GB").or_else(|| word.strip_suffix('G')).and_then(|size| size.parse().ok());
        Some(match (stem, word) {
            (_, "NVL") => Self::Form(Form::Nvl),
            ("NVL", _) => Self::UnusualForm,
            ("SXM" | "NVLINK" | "PG", _) => Self::Form(Form::Sxm),
            ("PCIE" | "ACTIVE", _) => Self::Form(Form::Pcie),
            (_, "HBM3") => Self::Suggests(Form::Sxm),
            _ if stem == "HBM" || SAME_MODEL.contains(&word) => Self::Nothing,
            _ => Self::Memory(memory?),
        })
    }
}

/// Splits `…-MIG-1g.10gb`, `…_MIG_1g.10gb` or `… MIG 1g.10gb+me` into the board and the profile.
fn split_mig(spelling: &str) -> (&str, Option<Slice>) {
    let lower = spelling.to_ascii_lowercase();
    let marks = if lower.contains("mig") { &["-mig-", "_mig_", " mig ", "-mig_", "_mig-"][..] } else { &[] };
    let Some(start) = marks.iter().find_map(|mark| lower.find(mark)) else { return (spelling, None) };
    let parts: Vec<&str> = (lower[start + "-mig-".len()..].split(|c: char| !c.is_ascii_alphanumeric()))
        .filter(|part| !part.is_empty() && *part != "shared")
        .collect();
    let profile = match parts[..] {
        [] | ["invalid"] => "INVALID".to_owned(),
        _ => parts.join("."),
    };
    (&spelling[..start], Some(Slice::Mig(profile)))
}

/// Removes a trailing vGPU profile: the memory and a class letter, after a slice count if MIG backs it.
fn take_vgpu_profile(words: &mut Vec<String>) -> Option<Slice> {
    let [_, .., last] = &words[..] else { return None };
    let size = last.strip_suffix(['A', 'B', 'C', 'Q']).filter(|size| size.len() <= 3)?;
    let memory_gb = size.parse().ok()?;
    let mut profile = words.pop()?;
    if let Some(slices) = words.pop_if(|word| word.len() == 1 && word.parse::<u8>().is_ok()) {
        profile = format!("{slices}-{profile}");
    }
    words.pop_if(|word| word == "VGPU");
    Some(Slice::Vgpu { profile, memory_gb })
}

/// At most `max_length` bytes of ASCII `text`, ending as a label value must.
fn shortened(text: &str, max_length: usize) -> String {
    let kept: String = text.chars().take(max_length).collect();
    kept.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned()
}

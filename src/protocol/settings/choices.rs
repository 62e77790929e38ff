//! The words that settings choose among.

use crate::base::word::words;

words! {
    pub enum VerifyMode { Off = "off", Warn = "warn", Enforce = "enforce" }
}

words! {
    #[derive(Default)]
    pub enum Mode { #[default] AlwaysPause = "always_pause", AutoReview = "auto_review" }
}

words! {
    /// How far a sender's declaration is taken on trust.
    #[derive(Default)]
    pub enum Strictness { #[default] Standard = "standard", Tight = "tight" }
}

words! {
    /// What becomes of a task that declares external side effects.
    #[derive(Default)]
    pub enum SideEffects { #[default] Pause = "pause", AllowPrArtifacts = "allow_pr_artifacts", Allow = "allow" }
}

words! {
    pub enum LocalWork { Ask = "ask", Allow = "allow" }
}

words! {
    pub enum Merging { Manual = "manual", Auto = "auto", Pr = "pr" }
}

words! {
    /// Forgejo speaks as Gitea does.
    pub enum ForgeKind { GitHub = "github", Gitea = "gitea" }
}

words! {
    pub enum MergeStyle { Merge = "merge", Squash = "squash" }
}

words! {
    pub enum Sandboxing { On = "on", Off = "off" }
}

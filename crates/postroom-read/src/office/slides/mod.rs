//! PowerPoint's two formats. OpenDocument presentations are in `odf`.

pub(super) mod ppt;
mod ppt_records;
pub(super) mod pptx;
mod pptx_stage;

/// Heads a slide that the show skips.
pub(super) const HIDDEN_SLIDE: &str = "[hidden slide]";

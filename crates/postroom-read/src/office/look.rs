//! Whether a person can see a run of text.

use crate::Hiding;

/// The formatting that decides whether text shows.
#[derive(Clone, Copy)]
pub(super) struct Look {
    /// Marked as hidden outright.
    pub(super) invisible: bool,
    pub(super) points: f32,
    /// `None` is the automatic colour, which always stands out.
    pub(super) ink: Option<Colour>,
    /// `None` is a picture, a pattern or anything else unknown, on which any ink may show.
    pub(super) ground: Option<Colour>,
}

impl Look {
    pub(super) fn hiding(&self) -> Option<Hiding> {
        if self.invisible {
            Some(Hiding::Invisible)
        } else if self.points <= LARGEST_TINY_POINTS {
            Some(Hiding::Tiny)
        } else {
            self.ink?.blends_with(self.ground?).then_some(Hiding::Colour)
        }
    }

    /// The same type on a ground that is not known.
    pub(super) fn on_unknown_ground(self) -> Self {
        Self { ground: None, ..self }
    }
}

impl Default for Look {
    fn default() -> Self {
        Self { invisible: false, points: 11.0, ink: None, ground: Some(Colour::WHITE) }
    }
}

/// Red, green and blue.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Colour(pub(super) [u8; 3]);

impl Colour {
    pub(super) const WHITE: Self = Self([255; 3]);

    /// Reads `RRGGBB`, `#RRGGBB` or `AARRGGBB`.
    pub(super) fn parse(hex: &str) -> Option<Self> {
        let [_, rgb @ ..] =
            u32::from_str_radix(hex.trim_start_matches('#'), 16).ok()?.to_be_bytes();
        Some(Self(rgb))
    }

    pub(super) fn blends_with(self, other: Self) -> bool {
        self.0.into_iter().zip(other.0).all(|(own, other)| own.abs_diff(other) <= FAINTEST_STEP)
    }
}

const LARGEST_TINY_POINTS: f32 = 3.0;
const FAINTEST_STEP: u8 = 12;

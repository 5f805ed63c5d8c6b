//! The CSS that decides whether a person can see text.

use crate::Hiding;

/// What one `style` attribute, rule or set of attributes declares. `None` leaves a property as it was.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub(super) display: Option<Display>,
    invisible: Option<bool>,
    transparent: Option<bool>,
    clips: Option<bool>,
    no_height: Option<bool>,
    no_width: Option<bool>,
    off_page: Option<bool>,
    font_size: Option<Length>,
    colour: Option<Paint>,
    background: Option<Paint>,
    has_backdrop: Option<bool>,
    keeps_spaces: Option<bool>,
}

impl Style {
    /// Applies the declarations of a block, in lower case, to the normal and the `!important` layer.
    pub(super) fn parse(block: &str) -> [Self; 2] {
        let (mut normal, mut important) = (Self::default(), Self::default());
        for (property, value) in
            block.split(';').filter_map(|declaration| declaration.split_once(':'))
        {
            match value.split_once('!') {
                Some((value, _)) => important.set(property.trim(), value.trim()),
                None => normal.set(property.trim(), value.trim()),
            }
        }
        [normal, important]
    }

    pub(super) fn set(&mut self, property: &str, value: &str) {
        let at_most =
            |limit: f32| Length::parse(value).is_some_and(|length| length.pixels(16.0) <= limit);
        match property {
            "display" => self.display = Some(Display::parse(value)),
            "visibility" => self.invisible = Some(matches!(value, "hidden" | "collapse")),
            "opacity" => {
                self.transparent =
                    Some(Length::parse(value).is_some_and(|share| share.pixels(1.0) < 0.1))
            }
            "transform"
                if ["scale(0)", "scale(0,", "scalex(0)", "scaley(0)"]
                    .iter()
                    .any(|zero| value.contains(zero)) =>
            {
                self.transparent = Some(true);
            }
            "overflow" | "overflow-x" | "overflow-y" => {
                self.clips = Some(matches!(value, "hidden" | "clip"))
            }
            "height" | "max-height" if at_most(1.0) => self.no_height = Some(true),
            "max-height" => self.no_height = Some(false),
            "width" | "max-width" if at_most(1.0) => self.no_width = Some(true),
            "max-width" => self.no_width = Some(false),
            "left" | "top" | "right" | "text-indent" | "margin-left" | "margin-top"
                if at_most(-500.0) =>
            {
                self.off_page = Some(true)
            }
            "clip" if value.starts_with("rect(") && numbers(value).all(|edge| edge <= 1.0) => {
                self.off_page = Some(true)
            }
            "clip-path" if matches!(value, "inset(100%)" | "inset(50%)" | "circle(0)") => {
                self.off_page = Some(true)
            }
            "font-size" | "font" if value == "inherit" => {}
            "font-size" => self.font_size = Length::parse(value).or(Some(Length::Pixels(16.0))),
            "font" => {
                let size = value
                    .split([' ', '/'])
                    .filter(|word| !word.ends_with("00"))
                    .find_map(Length::parse);
                self.font_size = size.or(Some(Length::Pixels(16.0)));
            }
            "color" | "-webkit-text-fill-color" if value != "inherit" => {
                self.colour = Some(Paint::parse(value))
            }
            "background" | "background-image"
                if value.contains("url(") || value.contains("gradient(") =>
            {
                self.has_backdrop = Some(true)
            }
            "background" | "background-color"
                if !matches!(value, "" | "none" | "inherit" | "initial" | "unset") =>
            {
                self.background = Some(Paint::parse(value));
            }
            "white-space" => self.keeps_spaces = Some(value.starts_with("pre")),
            _ => {}
        }
    }

    /// This style, with another laid over it.
    pub(super) fn under(self, over: &Self) -> Self {
        Self {
            display: over.display.or(self.display),
            invisible: over.invisible.or(self.invisible),
            transparent: over.transparent.or(self.transparent),
            clips: over.clips.or(self.clips),
            no_height: over.no_height.or(self.no_height),
            no_width: over.no_width.or(self.no_width),
            off_page: over.off_page.or(self.off_page),
            font_size: over.font_size.or(self.font_size),
            colour: over.colour.or(self.colour),
            background: over.background.or(self.background),
            has_backdrop: over.has_backdrop.or(self.has_backdrop),
            keeps_spaces: over.keeps_spaces.or(self.keeps_spaces),
        }
    }
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Display {
    None,
    Block,
    Other,
}

impl Display {
    fn parse(value: &str) -> Self {
        match value {
            "none" => Self::None,
            "block" | "flex" | "grid" => Self::Block,
            _ => Self::Other,
        }
    }
}

/// How text looks inside an element, after inheritance.
#[derive(Clone, Copy)]
pub(super) struct Look {
    /// Set by properties that no descendant can undo.
    removed: Option<Hiding>,
    invisible: bool,
    font_pixels: f32,
    colour: Paint,
    background: Paint,
    pub(super) keeps_spaces: bool,
}

impl Look {
    pub(super) const PAGE: Self = Self {
        removed: None,
        invisible: false,
        font_pixels: 16.0,
        colour: Paint::Solid([0; 3]),
        background: Paint::Solid([255; 3]),
        keeps_spaces: false,
    };

    pub(super) fn with(self, style: &Style) -> Self {
        let collapsed = style.clips == Some(true)
            && (style.no_height == Some(true) || style.no_width == Some(true));
        let gone =
            style.display == Some(Display::None) || style.transparent == Some(true) || collapsed;
        let background = match style.background {
            _ if style.has_backdrop == Some(true) => Paint::Unknown,
            None | Some(Paint::Clear) => self.background,
            Some(paint) => paint,
        };
        Self {
            removed: self
                .removed
                .or(gone.then_some(Hiding::Invisible))
                .or(style.off_page.map(|_| Hiding::OffPage)),
            invisible: style.invisible.unwrap_or(self.invisible),
            font_pixels: style
                .font_size
                .map_or(self.font_pixels, |size| size.pixels(self.font_pixels)),
            colour: style.colour.unwrap_or(self.colour),
            background,
            keeps_spaces: style.keeps_spaces.unwrap_or(self.keeps_spaces),
        }
    }

    /// Why nothing here can be seen, pictures included.
    pub(super) fn box_hiding(&self) -> Option<Hiding> {
        self.removed.or(self.invisible.then_some(Hiding::Invisible))
    }

    /// Why text here cannot be seen.
    pub(super) fn text_hiding(&self) -> Option<Hiding> {
        let blends_in = match (self.colour, self.background) {
            (Paint::Solid(ink), Paint::Solid(paper)) => {
                ink.iter().zip(paper).all(|(ink, paper)| ink.abs_diff(paper) <= 16)
            }
            (ink, paper) => ink == Paint::Clear && paper != Paint::Unknown,
        };
        self.box_hiding()
            .or((self.font_pixels < 4.0).then_some(Hiding::Tiny))
            .or(blends_in.then_some(Hiding::Colour))
    }
}

#[derive(Clone, Copy)]
enum Length {
    Pixels(f32),
    Share(f32),
}

impl Length {
    fn parse(value: &str) -> Option<Self> {
        let (number, unit) = value.split_at(
            value
                .find(|letter| !matches!(letter, '0'..='9' | '.' | '-' | '+'))
                .unwrap_or(value.len()),
        );
        let number: f32 = number.parse().ok()?;
        Some(match unit {
            "" | "px" => Self::Pixels(number),
            "pt" => Self::Pixels(number * 4.0 / 3.0),
            "rem" | "vw" | "vh" => Self::Pixels(number * 16.0),
            "mm" => Self::Pixels(number * 3.8),
            "cm" => Self::Pixels(number * 38.0),
            "in" => Self::Pixels(number * 96.0),
            "em" => Self::Share(number),
            "%" => Self::Share(number / 100.0),
            _ => return None,
        })
    }

    fn pixels(self, whole: f32) -> f32 {
        match self {
            Self::Pixels(pixels) => pixels,
            Self::Share(share) => share * whole,
        }
    }
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Paint {
    Solid([u8; 3]),
    Clear,
    /// A picture, or a colour that cannot be worked out. Text on it counts as visible.
    Unknown,
}

impl Paint {
    fn parse(value: &str) -> Self {
        match csscolorparser::parse(value).map(|colour| colour.to_rgba8()) {
            Ok([.., 0..25]) => Self::Clear,
            Ok([red, green, blue, 230..=255]) => Self::Solid([red, green, blue]),
            _ => Self::Unknown,
        }
    }
}

fn numbers(value: &str) -> impl Iterator<Item = f32> {
    value
        .split(|letter: char| !letter.is_ascii_digit() && letter != '.')
        .filter_map(|number| number.parse().ok())
}

//! As much of the graphics state (ISO 32000-2, 8.4) as decides where text is and whether it shows.

use std::rc::Rc;

use hayro::hayro_syntax::object::{Array, Dict, Name, Object};
use hayro::kurbo::{Affine, Point, Rect};

use super::catalog::has_name;
use super::font::Font;

#[derive(Clone)]
pub(super) struct State<'a> {
    /// From user space to the upright page, in points from its top left corner.
    pub(super) transform: Affine,
    /// The bounds of the clipping path.
    pub(super) clip: Rect,
    pub(super) clip_is_exact: bool,
    pub(super) fill: Paint,
    pub(super) stroke: Paint,
    pub(super) line_width: f64,
    /// Whether a blend mode, a soft mask or overprinting lets through what lies beneath.
    pub(super) blends: [bool; 3],
    /// The opacity of the enclosing groups.
    pub(super) group_opacity: f64,
    pub(super) group_blends: bool,
    pub(super) text: TextState<'a>,
}

impl State<'_> {
    pub(super) fn new(transform: Affine, clip: Rect) -> Self {
        let paint = Paint { space: Space::Device, colour: Some(Colour([0.0; 3])), opacity: 1.0 };
        Self {
            transform,
            clip,
            clip_is_exact: true,
            fill: paint,
            stroke: paint,
            line_width: 1.0,
            blends: [false; 3],
            group_opacity: 1.0,
            group_blends: false,
            text: TextState { stretch: 1.0, ..TextState::default() },
        }
    }

    /// Applies a parameter dictionary (8.4.5).
    pub(super) fn set(&mut self, parameters: &Dict<'_>) {
        self.fill.opacity = parameters.get("ca").unwrap_or(self.fill.opacity);
        self.stroke.opacity = parameters.get("CA").unwrap_or(self.stroke.opacity);
        self.line_width = parameters.get("LW").unwrap_or(self.line_width);
        let [mode, mask, overprint] = &mut self.blends;
        if parameters.contains_key("BM") {
            *mode = !["Normal", "Compatible"].iter().any(|name| has_name(parameters, "BM", name));
        }
        if parameters.contains_key("SMask") {
            *mask = !has_name(parameters, "SMask", "None");
        }
        *overprint = parameters.get("op").or_else(|| parameters.get("OP")).unwrap_or(*overprint);
    }

    /// Starts a transparency group, which takes over the opacity and blending in force (11.6.6).
    pub(super) fn begin_group(&mut self) {
        self.group_opacity *= self.fill.opacity;
        self.group_blends |= self.blends.contains(&true);
        (self.fill.opacity, self.stroke.opacity, self.blends) = (1.0, 1.0, [false; 3]);
    }

    pub(super) fn clip_to(&mut self, bounds: Rect, is_exact: bool) {
        self.clip = self.clip.intersect(bounds);
        self.clip_is_exact &= is_exact;
    }

    pub(super) fn shows(&self, paint: &Paint) -> bool {
        paint.opacity * self.group_opacity > FAINTEST
    }

    /// Whether this paint hides what lies beneath.
    pub(super) fn covers(&self, paint: &Paint) -> bool {
        paint.opacity * self.group_opacity >= 1.0
            && !self.group_blends
            && !self.blends.contains(&true)
    }
}

/// 9.3.
#[derive(Clone, Default)]
pub(super) struct TextState<'a> {
    pub(super) font: Option<Rc<Font<'a>>>,
    pub(super) size: f64,
    pub(super) letter_spacing: f64,
    pub(super) word_spacing: f64,
    pub(super) stretch: f64,
    pub(super) leading: f64,
    pub(super) rise: f64,
    pub(super) mode: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Paint {
    space: Space,
    /// `None` for patterns and for colours that only a profile or a function could tell.
    pub(super) colour: Option<Colour>,
    opacity: f64,
}

impl Paint {
    /// Takes a colour space's name or definition (8.6).
    pub(super) fn set_space(&mut self, space: Option<Object<'_>>) {
        let family = match space {
            Some(Object::Array(definition)) => first_name(&definition),
            other => other.and_then(Object::into_name),
        };
        (self.space, self.colour) = match family.as_deref() {
            Some(b"Separation" | b"DeviceN") => (Space::Tints, None),
            Some(b"Pattern" | b"Indexed" | b"Lab") | None => (Space::Other, None),
            Some(_) => (Space::Device, Some(Colour([0.0; 3]))),
        };
    }

    pub(super) fn set_device_colour(&mut self, components: &[f64]) {
        self.space = Space::Device;
        self.set_colour(components);
    }

    pub(super) fn set_colour(&mut self, components: &[f64]) {
        let rgb = match (self.space, components) {
            (Space::Device, &[grey]) => Some([grey; 3]),
            (Space::Device, &[red, green, blue]) => Some([red, green, blue]),
            (Space::Device, &[cyan, magenta, yellow, black]) => {
                Some([cyan, magenta, yellow].map(|ink| (1.0 - ink) * (1.0 - black)))
            }
            (Space::Tints, tints) if tints.iter().all(|&tint| tint == 0.0) => Some([1.0; 3]),
            _ => None,
        };
        self.colour = rgb.map(|rgb| Colour(rgb.map(|part| part.clamp(0.0, 1.0) as f32)));
    }
}

fn first_name<'a>(array: &Array<'a>) -> Option<Name<'a>> {
    array.iter().next()
}

#[derive(Clone, Copy)]
enum Space {
    /// Grey, RGB or CMYK, told apart by the number of components.
    Device,
    Tints,
    Other,
}

/// Red, green and blue, from 0 to 1.
#[derive(Clone, Copy)]
pub(super) struct Colour([f32; 3]);

impl Colour {
    pub(super) const PAPER: Self = Self([1.0; 3]);

    pub(super) fn looks_like(self, other: Self) -> bool {
        self.0.iter().zip(other.0).all(|(own, other)| (own - other).abs() < LEAST_CONTRAST)
    }
}

/// The path being built, as the bounds of its subpaths on the page.
#[derive(Default)]
pub(super) struct Path {
    pub(super) shapes: Vec<Shape>,
    pub(super) becomes_clip: bool,
    pen: Point,
}

impl Path {
    pub(super) fn move_to(&mut self, point: Point) {
        self.shapes.push(Shape { bounds: Rect::from_points(point, point), sides: Some(0) });
        self.pen = point;
    }

    pub(super) fn line_to(&mut self, point: Point) {
        let step = point - self.pen;
        self.extend(point, step.x.abs().min(step.y.abs()) < 0.1);
    }

    pub(super) fn extend(&mut self, point: Point, is_square: bool) {
        if let Some(shape) = self.shapes.last_mut() {
            shape.bounds = shape.bounds.union_pt(point);
            shape.sides = shape.sides.filter(|_| is_square).map(|sides| sides.saturating_add(1));
        }
        self.pen = point;
    }

    pub(super) fn bounds(&self) -> Option<Rect> {
        self.shapes.iter().map(|shape| shape.bounds).reduce(|all, bounds| all.union(bounds))
    }

    /// Whether filling the path paints all of its bounds. Subpaths may cut holes in each other.
    pub(super) fn is_rectangle(&self) -> bool {
        matches!(self.shapes.as_slice(), [Shape { sides: Some(3 | 4), .. }])
    }
}

pub(super) struct Shape {
    pub(super) bounds: Rect,
    /// How many sides it has, if all of them are level or upright.
    pub(super) sides: Option<u8>,
}

const FAINTEST: f64 = 0.03;
const LEAST_CONTRAST: f32 = 0.06;

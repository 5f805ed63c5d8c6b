//! BODYSTRUCTURE (RFC 3501 §7.4.2) as a tree of parts.

use super::value::Value;
use crate::mime::{Encoding, Parameters, Part, Section, decode_words};

/// `None` if the structure is broken, and the message itself must be scanned.
pub(super) fn parse(structure: &Value) -> Option<Part> {
    part(structure.list(), "")
}

fn part(fields: &[Value], number: &str) -> Option<Part> {
    let count = fields.iter().take_while(|field| matches!(field, Value::List(_))).count();
    let (children, fields) = fields.split_at(count);
    if children.is_empty() {
        return leaf(fields, if number.is_empty() { "1" } else { number });
    }

    let child = |(index, child): (usize, &Value)| {
        part(child.list(), format!("{number}.{}", index + 1).trim_start_matches('.'))
    };
    let children: Vec<_> = children.iter().enumerate().map(child).collect::<Option<_>>()?;
    // Dovecot shows a multipart whose boundary never comes as one empty part, hiding its text.
    if matches!(children.as_slice(), [only] if only.encoded_size == 0 && only.children.is_empty()) {
        return None;
    }
    let media_type = format!("multipart/{}", fields.first()?.text().to_lowercase());
    Some(Part { media_type, children, ..Part::default() })
}

fn leaf(fields: &[Value], number: &str) -> Option<Part> {
    let [kind, subtype, of_type, id, _description, encoding, size, rest @ ..] = fields else {
        return None;
    };
    let media_type = format!("{}/{}", kind.text(), subtype.text()).to_lowercase();
    if media_type.starts_with("multipart/") || kind.bytes().is_none() {
        return None;
    }
    // A message has an envelope, a body and a line count here, unless it is encoded; a text has
    // a line count. The MD5 and the disposition follow.
    let envelope = rest.first().map(Value::list).filter(|envelope| !envelope.is_empty());
    let skipped = if envelope.is_some() { 3 } else { usize::from(media_type.starts_with("text/")) };
    let disposition = match rest.get(skipped + 1) {
        Some(Value::List(pair)) => (pair.first()?.text().to_lowercase(), parameters(pair.get(1))),
        Some(bare) => (bare.text().to_lowercase(), Parameters::default()),
        None => Default::default(),
    };

    let mut part = Part::described((media_type, parameters(Some(of_type))), disposition);
    part.section = Section::Numbered(number.to_owned());
    part.encoding = Encoding::named(encoding.bytes().unwrap_or_default());
    // Exchange sends -1 for a size that it has not worked out.
    part.encoded_size = size.number::<i64>()?.try_into().unwrap_or(0);
    part.set_content_id(id.bytes().unwrap_or_default());
    if part.media_type == "message/rfc822" {
        let subject = envelope.and_then(|envelope| envelope.get(1)?.bytes());
        part.name_after_subject(&decode_words(subject.unwrap_or_default()));
    }
    Some(part)
}

fn parameters(list: Option<&Value>) -> Parameters {
    let (pairs, _) = list.map(Value::list).unwrap_or_default().as_chunks();
    pairs.iter().filter_map(|[name, value]| Some((name.bytes()?, value.bytes()?))).collect()
}

#[cfg(test)]
mod tests {
    use super::super::value::tests::value;
    use super::*;

    #[test]
    fn the_faults_of_real_servers_are_tolerated() {
        let structure = r#"(("text" "plain" ("charset" NIL) NIL NIL NIL -1 0 NIL "attachment")
            ("message" "rfc822" NIL NIL NIL "base64" 78 NIL ("attachment" ("filename" "a\"b.eml")))
            "MIXED")"#;
        let root = parse(&value(&structure.replace('\n', ""))).unwrap();
        let [text, message] = &root.children[..] else { panic!() };
        assert_eq!((text.attached, text.encoded_size, &text.charset), (true, 0, &None));
        assert_eq!((message.name.as_deref(), message.size()), (Some("a\"b.eml"), 57));
        assert_eq!(message.section, Section::Numbered("2".into()));
    }

    #[test]
    fn a_structure_that_hides_parts_is_not_trusted() {
        for broken in [r#"("mixed" ("boundary" "b") NIL NIL)"#, "NIL", r#"(("text") "mixed")"#] {
            assert_eq!(parse(&value(broken)), None, "{broken}");
        }
    }
}

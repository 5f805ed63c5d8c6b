//! The record tree of a PowerPoint 97-2003 file, and its directory (MS-PPT 2.1.2 and 2.3).

use std::collections::HashMap;

use crate::office::binary::Fields;

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub(super) kind: u16,
    pub(super) instance: u16,
    pub(super) body: &'a [u8],
}

impl<'a> Record<'a> {
    fn at(bytes: &'a [u8], offset: usize) -> Option<Self> {
        let (header, rest) = bytes.get(offset..)?.split_at_checked(8)?;
        let body = rest.get(..header.long_at(4)?).unwrap_or(rest);
        Some(Self { kind: header.u16_at(2)?, instance: header.u16_at(0)? >> 4, body })
    }

    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            Self::at(self.body, offset).inspect(|child| offset += 8 + child.body.len())
        })
    }

    pub(super) fn all(self, kind: u16) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.kind == kind)
    }

    pub(super) fn child(self, kind: u16) -> Option<Self> {
        self.all(kind).next()
    }

    pub(super) fn numbered(self, kind: u16, instance: u16) -> Option<Self> {
        self.all(kind).find(|child| child.instance == instance)
    }
}

/// The live objects of a file, which also keeps those of earlier saves.
pub(super) struct Directory<'a> {
    stream: &'a [u8],
    offsets: HashMap<u32, usize>,
    pub(super) document: Record<'a>,
}

impl<'a> Directory<'a> {
    pub(super) fn new(stream: &'a [u8], last_edit: usize) -> Option<Self> {
        let (mut offsets, mut place) = (HashMap::new(), last_edit);
        loop {
            let edit = Record::at(stream, place)?.body;
            let mut entries = Record::at(stream, edit.long_at(12)?)?.body.chunks_exact(4);
            while let Some(run) = entries.next().and_then(|run| run.u32_at(0)) {
                for (id, entry) in
                    (run & 0xf_ffff..).zip(entries.by_ref().take((run >> 20) as usize))
                {
                    offsets.entry(id).or_insert(entry.long_at(0)?);
                }
            }
            match edit.long_at(8)? {
                earlier if 0 < earlier && earlier < place => place = earlier,
                _ => break,
            }
        }
        let document = Record::at(stream, last_edit)?.body.u32_at(16)?;
        Some(Self { stream, document: Record::at(stream, *offsets.get(&document)?)?, offsets })
    }

    pub(super) fn object(&self, id: u32) -> Option<Record<'a>> {
        Record::at(self.stream, *self.offsets.get(&id)?)
    }
}

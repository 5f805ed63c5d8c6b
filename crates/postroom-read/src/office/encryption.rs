//! Opens a docx, xlsx or pptx that is encrypted with a password (MS-OFFCRYPTO 2.3.4).

use aes::cipher::{BlockCipherDecrypt, KeyInit};
use aes::{Aes128, Aes192, Aes256};
use ring::digest::{self, Algorithm};

use super::binary::Fields;
use super::xml::Element;
use crate::Error;
use crate::format::Compound;

pub(super) const STREAM: &str = "EncryptedPackage";

/// The zip archive inside an encrypted file.
pub(super) fn decrypt(file: &Compound<'_>, password: Option<&str>) -> Result<Vec<u8>, Error> {
    let info = file.read("EncryptionInfo").map_err(|_| unsupported())?;
    let mut package = file.read(STREAM)?;
    let broken = || Error::damaged("its encrypted content is cut short");
    let (size, content) = package.split_at_mut_checked(8).ok_or_else(broken)?;
    let secret = password.unwrap_or(EXCEL_DEFAULT).encode_utf16().flat_map(u16::to_le_bytes);
    let secret: Vec<u8> = secret.collect();
    let is_opened = match info.u16_at(2) {
        Some(2) => standard(&info, &secret, content),
        Some(4) => agile(&info, &secret, content),
        _ => None,
    };
    match (is_opened.ok_or_else(unsupported)?, password) {
        (true, _) => {
            size.long_at(0).and_then(|size| content.get(..size)).map(Vec::from).ok_or_else(broken)
        }
        (false, Some(_)) => Err(Error::WrongPassword),
        (false, None) => Err(Error::PasswordNeeded),
    }
}

/// The answer for every other way of encrypting an Office file.
pub(super) fn unsupported() -> Error {
    Error::Unsupported(
        "files that are encrypted in this way, even with their password: ask for it as docx, xlsx, \
         pptx or PDF"
            .into(),
    )
}

/// Office 2007's scheme. Says whether the password was right, or `None` for an unknown cipher.
fn standard(info: &[u8], password: &[u8], content: &mut [u8]) -> Option<bool> {
    let sha1 = &digest::SHA1_FOR_LEGACY_USE_ONLY;
    let verifier = info.get(12..)?.get(info.long_at(8)?..)?;
    let seed = hash(sha1, &stretch(sha1, verifier.span(4, 16)?, password, 50_000), &[0; 4]);
    let half = |pad: u8| {
        let block: Vec<u8> = (0..64).map(|index| pad ^ seed.get(index).unwrap_or(&0)).collect();
        hash(sha1, &block, &[])
    };
    let key = [half(0x36), half(0x5c)].concat();
    let key = key.get(..info.long_at(28)? / 8)?;

    let mut check = [verifier.span(20, 16)?, verifier.span(40, 32)?].concat();
    decrypt_blocks(key, None, &mut check)?;
    decrypt_blocks(key, None, content)?;
    let (input, expected) = check.split_at_checked(16)?;
    Some(expected.starts_with(&hash(sha1, input, &[])))
}

/// The scheme of Office 2010 and later, with the same answers.
fn agile(info: &[u8], password: &[u8], content: &mut [u8]) -> Option<bool> {
    let root = Element::parse(info.get(8..)?).ok()?;
    let lock = root.find_all("encryptedKey").find(|key| key.attribute("spinCount").is_some())?;
    let (algorithm, salt, key_length) = parameters(lock)?;
    let stretched = stretch(algorithm, &salt, password, lock.number("spinCount")?);
    let unlock = |attribute, purpose: u64| {
        let mut key = hash(algorithm, &stretched, &purpose.to_be_bytes());
        key.resize(key_length, 0x36);
        let mut value = base64(lock, attribute)?;
        decrypt_blocks(&key, Some(&salt), &mut value).map(|()| value)
    };
    let input = unlock("encryptedVerifierHashInput", 0xfea7_d276_3b4b_9e79)?;
    let expected = unlock("encryptedVerifierHashValue", 0xd7aa_0f6d_3061_344e)?;
    let key = unlock("encryptedKeyValue", 0x146e_0be7_abac_d0d6)?;
    let is_right = expected.starts_with(&hash(algorithm, input.get(..salt.len())?, &[]));

    let (algorithm, salt, key_length) = parameters(root.child("keyData")?)?;
    for (index, segment) in (0_u32..).zip(content.chunks_mut(4096)) {
        let vector = hash(algorithm, &salt, &index.to_le_bytes());
        decrypt_blocks(key.get(..key_length)?, Some(&vector), segment)?;
    }
    Some(is_right)
}

/// The hash, the salt and the length of the key.
fn parameters(element: &Element) -> Option<(&'static Algorithm, Vec<u8>, usize)> {
    let algorithm = match &*element.attribute("hashAlgorithm")? {
        "SHA1" | "SHA-1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
        "SHA256" => &digest::SHA256,
        "SHA384" => &digest::SHA384,
        "SHA512" => &digest::SHA512,
        _ => return None,
    };
    let is_known =
        element.has("cipherAlgorithm", "AES") && element.has("cipherChaining", "ChainingModeCBC");
    let bits: u16 = element.number("keyBits").filter(|_| is_known)?;
    Some((algorithm, base64(element, "saltValue")?, usize::from(bits / 8)))
}

fn base64(element: &Element, attribute: &str) -> Option<Vec<u8>> {
    base64_simd::forgiving_decode_to_vec(element.attribute(attribute)?.as_bytes()).ok()
}

fn stretch(algorithm: &'static Algorithm, salt: &[u8], password: &[u8], rounds: u32) -> Vec<u8> {
    let first = hash(algorithm, salt, password);
    (0..rounds).fold(first, |last, round| hash(algorithm, &round.to_le_bytes(), &last))
}

fn hash(algorithm: &'static Algorithm, first: &[u8], second: &[u8]) -> Vec<u8> {
    digest::digest(algorithm, &[first, second].concat()).as_ref().to_vec()
}

/// AES in CBC mode if there is a `vector`, else block by block.
fn decrypt_blocks(key: &[u8], vector: Option<&[u8]>, data: &mut [u8]) -> Option<()> {
    let chain = vector.map(|vector| Some([vector.get(..16)?, data].concat()));
    let blocks = aes::Block::slice_as_chunks_mut(data).0;
    match key.len() {
        16 => Aes128::new_from_slice(key).ok()?.decrypt_blocks(blocks),
        24 => Aes192::new_from_slice(key).ok()?.decrypt_blocks(blocks),
        _ => Aes256::new_from_slice(key).ok()?.decrypt_blocks(blocks),
    }
    data.iter_mut()
        .zip(chain.flatten().unwrap_or_default())
        .for_each(|(byte, earlier)| *byte ^= earlier);
    Some(())
}

/// Excel encrypts a workbook whose structure is protected with this, and opens it without asking.
const EXCEL_DEFAULT: &str = "VelvetSweatshop";

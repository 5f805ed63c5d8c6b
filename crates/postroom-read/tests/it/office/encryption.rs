use aes::Aes128;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use postroom_read::{Document, Error, Options, read_here};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::files::{compound, docx};

const SALT: [u8; 16] = [7; 16];

fn sha1(parts: &[&[u8]]) -> Vec<u8> {
    digest(&SHA1_FOR_LEGACY_USE_ONLY, &parts.concat()).as_ref().to_vec()
}

fn stretched(password: &str, rounds: u32) -> Vec<u8> {
    let password: Vec<u8> = password.encode_utf16().flat_map(u16::to_le_bytes).collect();
    (0..rounds).fold(sha1(&[&SALT, &password]), |last, round| sha1(&[&round.to_le_bytes(), &last]))
}

fn encrypt(key: &[u8], mut vector: Option<Vec<u8>>, plain: &[u8]) -> Vec<u8> {
    let cipher = Aes128::new_from_slice(&key[..16]).unwrap();
    let block = |chunk: &[u8]| {
        let mut block = aes::Block::default();
        block[..chunk.len()].copy_from_slice(chunk);
        block.iter_mut().zip(vector.iter().flatten()).for_each(|(byte, earlier)| *byte ^= earlier);
        cipher.encrypt_block(&mut block);
        vector = vector.as_ref().map(|_| block.to_vec());
        block
    };
    plain.chunks(16).flat_map(block).collect()
}

/// The description and the content of a file in the scheme of Office 2007.
fn standard(password: &str, plain: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let mut padded = sha1(&[&stretched(password, 50_000), &[0; 4]]);
    padded.resize(64, 0);
    let key = sha1(&[&padded.iter().map(|byte| byte ^ 0x36).collect::<Vec<_>>()]);
    let header =
        [0x2_0003_u32, 0, 20, 0, 0, 0x660e, 0x8004, 128, 16].map(u32::to_le_bytes).concat();
    let (input, expected) = (encrypt(&key, None, &SALT), encrypt(&key, None, &sha1(&[&SALT])));
    ([header, SALT.into(), input, vec![20, 0, 0, 0], expected].concat(), encrypt(&key, None, plain))
}

/// The same in the scheme of Office 2010.
fn agile(password: &str, plain: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (key, base64) = ([9; 16], |bytes: &[u8]| base64_simd::STANDARD.encode_to_string(bytes));
    let lock = |purpose: u64, value: &[u8]| {
        base64(&encrypt(
            &sha1(&[&stretched(password, 10), &purpose.to_be_bytes()]),
            Some(SALT.into()),
            value,
        ))
    };
    let cipher = format!(
        r#"keyBits="128" cipherAlgorithm="AES" cipherChaining="ChainingModeCBC" hashAlgorithm="SHA1" saltValue="{}""#,
        base64(&SALT)
    );
    let info = format!(
        "\x04\0\x04\0\x40\0\0\0<encryption><keyData {cipher}/><encryptedKey spinCount='10' {cipher} \
         encryptedVerifierHashInput='{}' encryptedVerifierHashValue='{}' encryptedKeyValue='{}'/></encryption>",
        lock(0xfea7_d276_3b4b_9e79, &SALT),
        lock(0xd7aa_0f6d_3061_344e, &sha1(&[&SALT])),
        lock(0x146e_0be7_abac_d0d6, &key),
    );
    let segment =
        |(index, plain): (u32, _)| encrypt(&key, Some(sha1(&[&SALT, &index.to_le_bytes()])), plain);
    (info.into(), (0..).zip(plain.chunks(4096)).flat_map(segment).collect())
}

#[test]
fn an_encrypted_file_opens_with_its_password_only() {
    let text = "Salary ".repeat(1000) + "list";
    let plain = docx(&format!("<w:p><w:t>{text}</w:t></w:p>")).bytes();
    for scheme in [standard, agile] {
        let open = |locked_with, password: Option<&str>| -> Document {
            let (info, content) = scheme(locked_with, &plain);
            let package = [(plain.len() as u64).to_le_bytes().into(), content].concat();
            let file = compound(&[("EncryptionInfo", info), ("EncryptedPackage", package)]);
            read_here(
                &file,
                "attachment",
                &Options { password: password.map(Into::into), ..Options::default() },
            )
        };
        assert_eq!(open("Schlüssel", Some("Schlüssel")).text().trim(), text);
        assert_eq!(open("Schlüssel", Some("wrong")).error, Some(Error::WrongPassword));
        assert_eq!(open("Schlüssel", None).error, Some(Error::PasswordNeeded));
        assert_eq!(open("VelvetSweatshop", None).text().trim(), text);
    }
}

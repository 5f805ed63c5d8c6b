use std::io::{Read, Seek, SeekFrom};

use futures_util::TryStreamExt;
use postroom_files::{Sha256, Spool, SpoolError};

#[tokio::test]
async fn bytes_come_back_from_any_offset() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut bytes = vec![0; 1_300_000];
    rng.fill(&mut bytes);
    let mut spool = Spool::new(bytes.len() as u64).unwrap();
    for piece in [&bytes[..1], &bytes[1..700_000], &bytes[700_000..700_010], &bytes[700_010..]] {
        spool.write(piece).await.unwrap();
    }
    let file = spool.finish("../a.bin", None).await.unwrap();
    assert_eq!((file.name(), file.sha256()), ("a.bin", Sha256::of(&bytes)));
    assert!(file.to_vec().await.unwrap() == bytes);

    for _ in 0..10 {
        let (start, end) = (rng.usize(..bytes.len()), rng.usize(..2 * bytes.len()));
        let pieces: Vec<_> =
            file.stream_range(start as u64..end as u64).try_collect().await.unwrap();
        assert!(pieces.concat() == bytes[start..end.clamp(start, bytes.len())]);
    }
    let (mut reader, mut tail) = (file.reader(), Vec::new());
    reader.seek(SeekFrom::End(-5)).unwrap();
    reader.read_to_end(&mut tail).unwrap();
    assert_eq!(tail, bytes[bytes.len() - 5..]);
}

#[tokio::test]
async fn a_spool_past_its_cap_never_finishes() {
    let mut spool = Spool::new(4).unwrap();
    spool.write(b"1234").await.unwrap();
    assert!(matches!(spool.write(b"5").await, Err(SpoolError::TooLarge { max_bytes: 4 })));
    assert!(spool.finish("a", None).await.is_err());
}

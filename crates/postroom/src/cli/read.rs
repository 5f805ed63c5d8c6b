//! `postroom read`.

use std::io::{Read as _, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result};
use postroom_files::{HumanSize, MediaType};
use postroom_read::{
    InnerFile, Options, Page, Paged, Pages, Position, Reading, Shown, Source, one_line,
};

#[derive(clap::Args)]
pub(super) struct Read {
    /// A document, picture, mail or archive, or - for standard input
    file: PathBuf,
    /// The pages, sheets or slides to show, such as 7, 1-3 or 1,4-6
    #[arg(long, default_value = "all")]
    pages: Pages,
    /// Opens an encrypted file
    #[arg(long)]
    password: Option<String>,
    /// Saves pictures and scanned pages in this folder
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
    /// Shows PDF pages as pictures even where they have text
    #[arg(long, requires = "images")]
    as_image: bool,
}

impl Read {
    /// Prints what a model would read. The exit status is 1 if the file could not be read.
    pub(super) async fn run(self) -> Result<ExitCode> {
        let bytes = self.load().with_context(|| format!("cannot read {}", self.file.display()))?;
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let (media_type, size) = (
            MediaType::detect(&name, None, bytes.get(..8192).unwrap_or(&bytes)),
            bytes.len() as u64,
        );
        let options = Options {
            password: self.password.clone(),
            pages: self.pages.clone(),
            as_image: self.as_image,
        };
        let pictures = if self.images.is_some() { PICTURES_AT_ONCE } else { 0 };
        let reading =
            Reading::of(Source::from_bytes(name.clone(), bytes), &options, pictures).await;

        let shown = Shown {
            reading: &reading,
            label: "file".into(),
            title: format!("{name} ({}, {})", media_type.essence(), HumanSize(size)),
            way_on: "",
            position: Position::default(),
        };
        let status =
            if shown.is_failure(&self.pages) { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        let line = |_, _, file: &InnerFile| {
            format!("file: {} ({})\n", one_line(&file.name, 255), HumanSize(file.size))
        };
        let mut page = Page::of(&[shown], &self.pages, Paged::No, line).await;
        page.text += &self.save(&page)?;
        // A reader that has seen enough, such as `head`, is no failure.
        match io::stdout().write_all(page.text.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(status),
        }
    }

    /// Stops one byte past the limit, which is enough for the file to be refused.
    fn load(&self) -> io::Result<Vec<u8>> {
        let (mut bytes, most) = (Vec::new(), Source::MAX_BYTES + 1);
        if self.file.as_os_str() == "-" {
            io::stdin().take(most).read_to_end(&mut bytes)?;
        } else {
            let file = fs::File::open(&self.file)?;
            bytes.reserve(file.metadata()?.len().min(most) as usize);
            file.take(most).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    /// Writes the pictures beside whatever is in the folder, and says where.
    fn save(&self, page: &Page) -> Result<String> {
        let (Some(folder), mut lines) = (&self.images, String::new()) else {
            return Ok(String::new());
        };
        let stem = self.file.file_stem().unwrap_or_default().to_string_lossy();
        let digits = page.images.len().to_string().len();
        let context = || format!("cannot save pictures in {}", folder.display());
        fs::create_dir_all(folder).with_context(context)?;
        for (image, number) in page.images.iter().zip(1..) {
            let extension = image.kind.media_type().trim_start_matches("image/");
            let copies = (2..).map(|copy| format!(" ({copy})"));
            for copy in [String::new()].into_iter().chain(copies) {
                let path = folder.join(format!("{stem}-{number:0digits$}{copy}.{extension}"));
                match fs::File::create_new(&path) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                    file => file
                        .and_then(|mut file| file.write_all(&image.bytes))
                        .with_context(context)?,
                }
                lines += &format!("picture {number}: {}\n", path.display());
                break;
            }
        }
        Ok(lines)
    }
}

/// So many are drawn well within the time of one sandbox.
const PICTURES_AT_ONCE: u32 = 32;

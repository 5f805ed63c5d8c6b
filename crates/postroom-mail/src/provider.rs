//! What is known of mail providers beyond what their servers advertise.

/// One provider. A server's capabilities decide wherever they tell enough; this holds the rest.
#[derive(Debug, PartialEq, Eq)]
pub struct Provider {
    /// Its name, for people.
    pub name: &'static str,
    /// The domains of its addresses.
    pub domains: &'static [&'static str],
    /// Its IMAP server.
    pub imap: &'static str,
    /// Its SMTP server.
    pub smtp: &'static str,
    /// It files what is sent through it, a moment later, so a copy of ours would be a second.
    pub files_sent: bool,
    /// The IMAP login is the address without its domain.
    pub local_part_login: bool,
}

impl Provider {
    /// The provider of the addresses at `domain`.
    pub fn of_domain(domain: &str) -> Option<&'static Self> {
        PROVIDERS.iter().find(|provider| provider.domains.contains(&domain))
    }

    /// The provider that runs the IMAP or SMTP server `host`.
    pub fn of_host(host: &str) -> Option<&'static Self> {
        let host = format!("//{host}:");
        PROVIDERS
            .iter()
            .find(|provider| provider.imap.contains(&host) || provider.smtp.contains(&host))
    }
}

const ORDINARY: Provider = Provider {
    name: "",
    domains: &[],
    imap: "",
    smtp: "",
    files_sent: false,
    local_part_login: false,
};

/// Every known provider. Hosts are as Thunderbird's autoconfig database gives them.
pub const PROVIDERS: &[Provider] = &[
    Provider {
        name: "Gmail",
        domains: &["gmail.com", "googlemail.com"],
        imap: "imaps://imap.gmail.com:993",
        smtp: "smtps://smtp.gmail.com:465",
        files_sent: true,
        ..ORDINARY
    },
    Provider {
        name: "Outlook.com",
        domains: &["outlook.com", "hotmail.com", "live.com", "msn.com"],
        imap: "imaps://outlook.office365.com:993",
        smtp: "smtp://smtp-mail.outlook.com:587",
        files_sent: true,
        ..ORDINARY
    },
    Provider {
        name: "Microsoft 365",
        imap: "imaps://outlook.office365.com:993",
        smtp: "smtp://smtp.office365.com:587",
        files_sent: true,
        ..ORDINARY
    },
    Provider {
        name: "iCloud",
        domains: &["icloud.com", "me.com", "mac.com"],
        imap: "imaps://imap.mail.me.com:993",
        smtp: "smtp://smtp.mail.me.com:587",
        local_part_login: true,
        ..ORDINARY
    },
    Provider {
        name: "Yahoo",
        domains: &["yahoo.com", "ymail.com", "rocketmail.com"],
        imap: "imaps://imap.mail.yahoo.com:993",
        smtp: "smtps://smtp.mail.yahoo.com:465",
        ..ORDINARY
    },
    Provider {
        name: "AOL",
        domains: &["aol.com"],
        imap: "imaps://imap.aol.com:993",
        smtp: "smtps://smtp.aol.com:465",
        ..ORDINARY
    },
    Provider {
        name: "Fastmail",
        domains: &["fastmail.com", "fastmail.fm"],
        imap: "imaps://imap.fastmail.com:993",
        smtp: "smtps://smtp.fastmail.com:465",
        ..ORDINARY
    },
    Provider {
        name: "Zoho",
        domains: &["zoho.com", "zohomail.com"],
        imap: "imaps://imap.zoho.com:993",
        smtp: "smtps://smtp.zoho.com:465",
        files_sent: true,
        ..ORDINARY
    },
    Provider {
        name: "163",
        domains: &["163.com"],
        imap: "imaps://imap.163.com:993",
        smtp: "smtps://smtp.163.com:465",
        ..ORDINARY
    },
    Provider {
        name: "QQ",
        domains: &["qq.com", "foxmail.com"],
        imap: "imaps://imap.qq.com:993",
        smtp: "smtps://smtp.qq.com:465",
        ..ORDINARY
    },
];

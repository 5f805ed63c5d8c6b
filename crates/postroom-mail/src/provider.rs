//! What is known of mail providers beyond what their servers advertise.

/// One provider. A server's capabilities decide wherever they tell enough; this holds the rest.
#[derive(Debug, PartialEq, Eq)]
pub struct Provider {
    /// Its name, for people.
    pub name: &'static str,
    /// The domains of its addresses.
    pub domains: &'static [&'static str],
    /// How the MX hosts of other domains end, where it holds their mail.
    pub mx: &'static [&'static str],
    /// Its IMAP server.
    pub imap: &'static str,
    /// Its SMTP server.
    pub smtp: &'static str,
    /// Its CalDAV server, if that takes the mail's password.
    pub caldav: Option<&'static str>,
    /// Its CardDAV server, likewise.
    pub carddav: Option<&'static str>,
    /// It files what is sent through it, a moment later, so a copy of ours would be a second.
    pub files_sent: bool,
    /// The IMAP login is the address without its domain.
    pub local_part_login: bool,
    /// Where a person gets a password that works here. Empty if none does.
    pub password_help: &'static str,
    /// Its OAuth service, if postroom can use it.
    pub oauth: Option<&'static OAuth>,
}

/// Where a provider gives tokens for XOAUTH2.
#[derive(Debug, PartialEq, Eq)]
pub struct OAuth {
    /// Its name on the command line.
    pub name: &'static str,
    /// The authorization endpoint, for the loopback redirect.
    pub auth_url: &'static str,
    /// The device authorization endpoint, where that flow grants mail scopes.
    pub device_url: Option<&'static str>,
    /// The token endpoint.
    pub token_url: &'static str,
    /// What IMAP and SMTP need.
    pub scopes: &'static [&'static str],
    /// Where a person registers a client id of their own.
    pub client_help: &'static str,
}

impl Provider {
    /// The provider of the addresses at `domain`.
    pub fn of_domain(domain: &str) -> Option<&'static Self> {
        PROVIDERS.iter().find(|provider| provider.domains.contains(&domain))
    }

    /// The provider that receives mail at the MX host `host`.
    pub fn of_mx(host: &str) -> Option<&'static Self> {
        let host = format!(".{}", host.trim_end_matches('.').to_lowercase());
        PROVIDERS
            .iter()
            .find(|provider| provider.mx.iter().any(|end| host.ends_with(&format!(".{end}"))))
    }

    /// The provider that runs the IMAP or SMTP server `host`.
    pub fn of_host(host: &str) -> Option<&'static Self> {
        // Bridge's host is this computer, which says nothing of who listens there.
        let host = Some(format!("//{host}:")).filter(|_| host != "127.0.0.1")?;
        PROVIDERS
            .iter()
            .find(|provider| provider.imap.contains(&host) || provider.smtp.contains(&host))
    }
}

/// Google refuses its mail scope in the device flow.
pub const GOOGLE: OAuth = OAuth {
    name: "google",
    auth_url: "https://accounts.google.com/o/oauth2/v2/auth?access_type=offline&prompt=consent",
    device_url: None,
    token_url: "https://oauth2.googleapis.com/token",
    scopes: &["https://mail.google.com/"],
    client_help: "a Desktop app client at https://console.cloud.google.com/apis/credentials",
};

/// For personal and work accounts alike.
pub const MICROSOFT: OAuth = OAuth {
    name: "microsoft",
    auth_url: "https://login.microsoftonline.com/common/oauth2/v2.0/authorize",
    device_url: Some("https://login.microsoftonline.com/common/oauth2/v2.0/devicecode"),
    token_url: "https://login.microsoftonline.com/common/oauth2/v2.0/token",
    scopes: &[
        "https://outlook.office.com/IMAP.AccessAsUser.All",
        "https://outlook.office.com/SMTP.Send",
        "offline_access",
    ],
    client_help: "an app registration with public client flows allowed, at https://entra.microsoft.com",
};

const ORDINARY: Provider = Provider {
    name: "",
    domains: &[],
    mx: &[],
    imap: "",
    smtp: "",
    caldav: None,
    carddav: None,
    files_sent: false,
    local_part_login: false,
    password_help: "",
    oauth: None,
};

/// Every known provider. Mail hosts are as Thunderbird's autoconfig database gives them.
pub const PROVIDERS: &[Provider] = &[
    Provider {
        name: "Gmail",
        domains: &["gmail.com", "googlemail.com"],
        mx: &["google.com", "googlemail.com"],
        imap: "imaps://imap.gmail.com:993",
        smtp: "smtps://smtp.gmail.com:465",
        password_help: "Make an app password at https://myaccount.google.com/apppasswords",
        files_sent: true,
        oauth: Some(&GOOGLE),
        ..ORDINARY
    },
    Provider {
        name: "Outlook.com",
        domains: &[
            "outlook.com",
            "hotmail.com",
            "live.com",
            "msn.com",
            "hotmail.co.uk",
            "hotmail.de",
            "hotmail.fr",
            "outlook.de",
            "outlook.fr",
            "live.co.uk",
        ],
        mx: &["olc.protection.outlook.com"],
        imap: "imaps://outlook.office365.com:993",
        smtp: "smtp://smtp-mail.outlook.com:587",
        files_sent: true,
        oauth: Some(&MICROSOFT),
        ..ORDINARY
    },
    Provider {
        name: "Microsoft 365",
        mx: &["mail.protection.outlook.com", "mx.microsoft"],
        imap: "imaps://outlook.office365.com:993",
        smtp: "smtp://smtp.office365.com:587",
        files_sent: true,
        oauth: Some(&MICROSOFT),
        ..ORDINARY
    },
    Provider {
        name: "iCloud",
        domains: &["icloud.com", "me.com", "mac.com"],
        mx: &["mail.icloud.com"],
        imap: "imaps://imap.mail.me.com:993",
        smtp: "smtp://smtp.mail.me.com:587",
        caldav: Some("https://caldav.icloud.com/"),
        carddav: Some("https://contacts.icloud.com/"),
        password_help: "Make an app-specific password at https://account.apple.com, under Sign-In and Security",
        local_part_login: true,
        ..ORDINARY
    },
    Provider {
        name: "Yahoo",
        domains: &[
            "yahoo.com",
            "ymail.com",
            "rocketmail.com",
            "yahoo.co.uk",
            "yahoo.de",
            "yahoo.fr",
        ],
        imap: "imaps://imap.mail.yahoo.com:993",
        smtp: "smtps://smtp.mail.yahoo.com:465",
        caldav: Some("https://caldav.calendar.yahoo.com/"),
        carddav: Some("https://carddav.address.yahoo.com/"),
        password_help: "Make an app password at https://login.yahoo.com/account/security",
        ..ORDINARY
    },
    Provider {
        name: "AOL",
        domains: &["aol.com"],
        imap: "imaps://imap.aol.com:993",
        smtp: "smtps://smtp.aol.com:465",
        password_help: "Make an app password at https://login.aol.com/account/security",
        ..ORDINARY
    },
    Provider {
        name: "Fastmail",
        domains: &["fastmail.com", "fastmail.fm"],
        mx: &["messagingengine.com"],
        imap: "imaps://imap.fastmail.com:993",
        smtp: "smtps://smtp.fastmail.com:465",
        caldav: Some("https://caldav.fastmail.com/"),
        carddav: Some("https://carddav.fastmail.com/"),
        password_help: "Make an app password in Fastmail's Settings, under Privacy & Security",
        ..ORDINARY
    },
    Provider {
        name: "Zoho",
        domains: &["zoho.com", "zohomail.com"],
        mx: &["zoho.com"],
        imap: "imaps://imap.zoho.com:993",
        smtp: "smtps://smtp.zoho.com:465",
        password_help: "Turn on IMAP in Zoho Mail's settings. With two-factor sign-in, make an app password under Security",
        files_sent: true,
        ..ORDINARY
    },
    Provider {
        name: "Zoho Europe",
        domains: &["zohomail.eu"],
        mx: &["zoho.eu"],
        imap: "imaps://imap.zoho.eu:993",
        smtp: "smtps://smtp.zoho.eu:465",
        password_help: "Turn on IMAP in Zoho Mail's settings. With two-factor sign-in, make an app password under Security",
        files_sent: true,
        ..ORDINARY
    },
    Provider {
        name: "163",
        domains: &["163.com"],
        imap: "imaps://imap.163.com:993",
        smtp: "smtps://smtp.163.com:465",
        password_help: "Turn on IMAP/SMTP in the web mail's settings, and use the authorisation code that it gives",
        ..ORDINARY
    },
    Provider {
        name: "QQ",
        domains: &["qq.com", "foxmail.com"],
        imap: "imaps://imap.qq.com:993",
        smtp: "smtps://smtp.qq.com:465",
        password_help: "Turn on IMAP/SMTP in the web mail's settings, and use the authorisation code that it gives",
        ..ORDINARY
    },
    Provider {
        name: "Proton Bridge",
        domains: &["proton.me", "protonmail.com", "protonmail.ch", "pm.me"],
        mx: &["protonmail.ch"],
        imap: "imap://127.0.0.1:1143",
        smtp: "smtp://127.0.0.1:1025",
        password_help: "Use the password that Bridge shows. Export Bridge's certificate, and give it as --ca-file",
        ..ORDINARY
    },
];

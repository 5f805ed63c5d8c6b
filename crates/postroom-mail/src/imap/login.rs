//! From the greeting to a session that is logged in.

use super::command::{Command, Piece};
use super::exchange::Answer;
use super::response::{Data, Response, Status};
use super::session::{Session, Software};
use crate::Result;
use crate::net::{LoginFailure, PATIENCE, Proof, Server, Wire};

impl Session {
    pub(super) async fn open(server: &Server) -> Result<Self> {
        let proof = server.proof().await?;
        let mut wire = Wire::connect(server).await?;
        let greeting = match Response::read(&mut wire, &mut None).await? {
            Response::Data(Data::Status(greeting)) if greeting.ok => greeting,
            Response::Data(Data::Status(refusal)) | Response::Bye(refusal) => {
                return Err(server.login_failed(LoginFailure::Unavailable, refusal.reply()));
            }
            _ => return Err(wire.garbled("it is not IMAP")),
        };
        let mut session = Self::over(wire, software(&greeting));

        if server.endpoint.starttls {
            let answer = session.run_before_login(server, Command::new("STARTTLS")).await?;
            let wire = session.take_wire()?;
            if !answer.status.ok {
                return Err(wire.no_starttls());
            }
            // Nothing that was said in the clear is believed (RFC 3501 §6.2.1).
            session = Self::over(wire.start_tls(server).await?, session.software);
        } else {
            session.note_capabilities(&greeting);
        }
        session.log_in(server, &proof).await?;
        Ok(session)
    }

    async fn log_in(&mut self, server: &Server, proof: &Proof) -> Result<()> {
        self.learn_capabilities(server).await?;
        let (mechanism, message) = server.sasl(proof);
        let authenticate = Command::new("AUTHENTICATE").syntax(mechanism);
        let command = match proof {
            Proof::Password(password) if !self.has("AUTH=PLAIN") => {
                if self.has("LOGINDISABLED") {
                    let reply = "it takes no password (LOGINDISABLED)".into();
                    return Err(server.login_failed(LoginFailure::Disabled, reply));
                }
                Command::new("LOGIN").text(&server.user).text(password)
            }
            _ if self.has("SASL-IR") => authenticate.syntax(message),
            _ => authenticate.piece(Piece::Reply(message)),
        };
        // Logging in changes the capabilities, and the answer usually brings the new ones.
        self.capabilities.clear();
        self.wire()?.patience = PATIENCE;
        let Answer { status, .. } = self.run_before_login(server, command).await?;
        if !status.ok {
            let failure = stated_failure(&status).unwrap_or(LoginFailure::Credentials);
            return Err(server.login_failed(failure, status.reply()));
        }
        self.learn_capabilities(server).await?;
        // 163 and QQ refuse to open a folder for a client that has not named itself.
        let identity =
            concat!(r#"ID ("name" "postroom" "version" ""#, env!("CARGO_PKG_VERSION"), r#"")"#);
        self.preamble = self.has("ID").then(|| Command::new(identity));
        Ok(())
    }

    async fn learn_capabilities(&mut self, server: &Server) -> Result<()> {
        if self.capabilities.is_empty() {
            let answer = self.run_before_login(server, Command::new("CAPABILITY")).await?;
            answer.check("list its capabilities")?;
        }
        Ok(())
    }

    /// A server that says BYE here is turning the user away, and its reason is the error.
    async fn run_before_login(&mut self, server: &Server, command: Command) -> Result<Answer> {
        match self.try_exchange(vec![command]).await {
            Ok(mut answers) => Ok(answers.pop().unwrap_or_default()),
            Err(broken) => Err(broken.farewell.map_or(broken.error, |farewell| {
                let failure = stated_failure(&farewell).unwrap_or(LoginFailure::Unavailable);
                server.login_failed(failure, farewell.reply())
            })),
        }
    }
}

fn software(greeting: &Status) -> Software {
    if greeting.mentions(&["microsoft exchange"]) {
        Software::Exchange
    } else if greeting.mentions(&["dovecot"]) {
        Software::Dovecot
    } else {
        Software::Other
    }
}

/// Why a login failed, by its response code (RFC 5530 §3) or else by its words.
fn stated_failure(status: &Status) -> Option<LoginFailure> {
    if status.has_code(&["AUTHENTICATIONFAILED", "EXPIRED"]) {
        Some(LoginFailure::Credentials)
    } else if status.has_code(&["UNAVAILABLE", "LIMIT", "INUSE", "SERVERBUG"]) {
        Some(LoginFailure::Unavailable)
    } else if status.has_code(&["PRIVACYREQUIRED", "CONTACTADMIN"]) {
        Some(LoginFailure::Disabled)
    } else if status.mentions(&["password", "credentials"]) {
        // Some servers list every cause that there could be.
        Some(LoginFailure::Credentials)
    } else if status.mentions(BUSY) {
        Some(LoginFailure::Unavailable)
    } else if status.mentions(SWITCHED_OFF) {
        Some(LoginFailure::Disabled)
    } else {
        None
    }
}

const BUSY: &[&str] = &[
    "too many connections",
    "too many simultaneous",
    "number of connections",
    "temporar",
    "unavailable",
];
/// Gmail and Zoho say so in an ALERT, and Microsoft in a name of its own.
const SWITCHED_OFF: &[&str] = &["is disabled", "not enabled", "enable imap", "basicauthblocked"];

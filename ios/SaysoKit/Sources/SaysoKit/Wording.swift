import Foundation
import SaysoCore

/// A state in words, with a symbol and a mood so that colour is never the only sign.
public struct Status: Equatable, Sendable {
    public enum Mood: Sendable {
        case good, bad, warning, neutral
    }

    public let text: String
    /// The name of an SF Symbol.
    public let symbol: String
    public let mood: Mood

    public init(_ text: String, symbol: String, mood: Mood) {
        (self.text, self.symbol, self.mood) = (text, symbol, mood)
    }

    public static var sending: Status {
        Status(Phrase.sending(), symbol: "paperplane", mood: .neutral)
    }

    public static func warning(_ text: String) -> Status {
        Status(text, symbol: "exclamationmark.triangle.fill", mood: .warning)
    }

    public static func note(_ text: String) -> Status {
        Status(text, symbol: "info.circle", mood: .neutral)
    }

    /// How a request ended.
    static func ending(_ outcome: Outcome?, here: Bool, ran: Bool) -> Status {
        let (phrase, symbol, mood): (Phrase, String, Mood) =
            switch outcome {
            case .allowed: (here ? .approved : .approvedElsewhere, "checkmark.circle.fill", .good)
            case .denied: (here ? .denied : .deniedElsewhere, "xmark.circle.fill", .bad)
            case .answeredElsewhere: (.answeredElsewhere, "desktopcomputer", .neutral)
            case .expired: (.expired, "clock", .neutral)
            case .cancelled: (.cancelled, "slash.circle", .neutral)
            case nil: (.outcomeUnknown, "questionmark.circle", .neutral)
            }
        if ran && outcome == .denied {
            return .warning(Phrase.ranAnyway(phrase()))
        }
        return Status(phrase(), symbol: symbol, mood: mood)
    }
}

extension Connection {
    public var status: Status {
        switch self {
        case .connecting: Status(Phrase.connecting(), symbol: "ellipsis.circle", mood: .neutral)
        case .connected(.direct): Status(Phrase.direct(), symbol: "wifi", mood: .good)
        case .connected(.relayed): Status(Phrase.relayed(), symbol: "globe", mood: .good)
        case .down(let cause): Status(Phrase.down(cause), symbol: "wifi.slash", mood: .warning)
        case .revoked: Status(Phrase.revoked(), symbol: "xmark.octagon.fill", mood: .bad)
        }
    }

    /// iOS may be keeping the app off the local network.
    public var mayLackLocalNetwork: Bool {
        guard case .down(let cause) = self else { return false }
        return SaysoCore.mayLackLocalNetwork(cause: cause)
    }

    var isUp: Bool {
        if case .connected = self { true } else { false }
    }
}

extension HostView {
    /// What this pairing cannot do.
    public var limits: [String] {
        let limits: [(Bool, Phrase)] = [
            (hardwareKeys, .softwareKeys), (hasRendezvous, .noRendezvous), (hasPush, .noPush),
        ]
        return limits.filter { !$0.0 }.map { $0.1() }
    }
}

extension HistoryEntry {
    public var status: Status { .ending(outcome, here: decidedHere, ran: ran) }
}

extension ConfirmStatus {
    /// Nothing, while the request waits for the person.
    public var progress: Status? {
        switch state {
        case .waiting: nil
        case .sending: .sending
        case .expired where outcome == nil: .ending(.expired, here: false, ran: ran)
        default: .ending(outcome, here: state == .confirmed, ran: ran)
        }
    }
}

extension InboxLine {
    public var title: String { asker ?? card.agent }

    public var origin: String { joined(card.agent, card.tool, card.hostName) }
}

extension SessionLine {
    public var origin: String { joined(agent, hostName, place) }

    public var progress: Status {
        let (symbol, mood): (String, Status.Mood) =
            switch state {
            case .waiting: ("hand.raised.fill", .warning)
            case .idle: ("checkmark.circle.fill", .good)
            case .working: ("ellipsis.circle", .neutral)
            case .ended, nil: ("circle.dotted", .neutral)
            }
        return Status(status.sentence, symbol: symbol, mood: mood)
    }

    /// Two hosts may give their sessions the same id.
    public var key: String { "\(host) \(id)" }
}

extension ConversationLine {
    /// Nothing, for a message from the session.
    public var progress: Status? {
        guard let status else { return nil }
        return switch delivery {
        case .sent: Status(status, symbol: "checkmark.circle.fill", mood: .good)
        case .failed: Status(status, symbol: "xmark.circle.fill", mood: .bad)
        default: Status(status, symbol: "paperplane", mood: .neutral)
        }
    }
}

extension Row {
    /// Says without colour what kind of row this is.
    public var gutter: String {
        switch style {
        case _ where continued: "…"
        case .added: "+"
        case .removed: "-"
        case .label, .code, .prose: " "
        }
    }

    /// The row for VoiceOver, with words in place of its colours.
    public var spoken: String {
        let words = spans.map { span in
            switch span.style {
            case .plain: span.text
            case .danger: Phrase.spokenDanger(span.text)
            case .hidden: Phrase.spokenHidden(span.text)
            }
        }
        let text = words.isEmpty ? Phrase.spokenBlank() : words.joined()
        return switch style {
        case .added: Phrase.spokenAdded(text)
        case .removed: Phrase.spokenRemoved(text)
        case .label, .code, .prose: text
        }
    }
}

extension String {
    /// The library's reasons begin in lower case.
    public var sentence: String { prefix(1).uppercased() + dropFirst() }
}

extension Date {
    public init(unixMs: UInt64) {
        self.init(timeIntervalSince1970: Double(unixMs) / 1000)
    }

    /// From now until `milliseconds` later, for a countdown.
    func lasting(_ milliseconds: UInt64) -> ClosedRange<Date> {
        self...addingTimeInterval(Double(milliseconds) / 1000)
    }
}

public func joined(_ parts: String?...) -> String {
    parts.compactMap { $0 }.joined(separator: " · ")
}

/// What to tell the person. Nothing, if they called it off themselves.
public func explain(_ error: any Error) -> String? {
    guard let error = error as? DeviceError else { return error.localizedDescription }
    return switch error {
    case .Cancelled: nil
    case .KeyInvalidated: Phrase.keyLost()
    case .NoBiometrics: Phrase.noPasscode()
    case .KeyFailed(let reason): Phrase.keyFailed(reason.sentence)
    case .NotWaiting: Phrase.notWaiting()
    case .NotRead: Phrase.notRead()
    case .BadLink(let reason), .Unreachable(let reason), .Refused(let reason),
        .Storage(let reason), .Invalid(let reason):
        reason.sentence
    }
}

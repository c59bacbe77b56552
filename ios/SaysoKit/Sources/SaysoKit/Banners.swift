import SaysoCore

/// A local notification.
public struct Banner: Equatable, Sendable {
    /// What a banner is about. Its `id` is all that an app launched by a tap has to go on.
    public enum Subject: Hashable, Sendable {
        case request(CardKey)
        case notice(String)
        case message(String)

        public var isNotice: Bool {
            if case .notice = self { true } else { false }
        }

        public var id: String {
            switch self {
            case .request(let key): "request \(key.host) \(key.id) \(key.digest)"
            case .notice(let id): "notice \(id)"
            case .message(let id): "message \(id)"
            }
        }

        public init?(id: String) {
            let words = id.split(separator: " ").map(String.init)
            switch (words.first, words.count) {
            case ("request", 4):
                self = .request(CardKey(host: words[1], id: words[2], digest: words[3]))
            case ("notice", 2): self = .notice(words[1])
            case ("message", 2): self = .message(words[1])
            default: return nil
            }
        }
    }

    public let subject: Subject
    public let title: String
    public let subtitle: String
    public let body: String
    /// Says nothing of the host, the agent or the call, for a lock screen that hides nothing.
    public let discreetTitle: String
}

/// The system's notifications.
@MainActor
public protocol BannerCenter: AnyObject {
    /// Replaces any banner with the same subject.
    func post(_ banner: Banner)

    func remove(_ subjects: [Banner.Subject])

    func removeAll(except kept: [Banner.Subject])
}

/// Decides which banners are up. While the app is in front only a notice rings, because the
/// wake-up that brought it there may have been for that notice. News stays up until it is read.
@MainActor
struct Banners {
    private static let limit = 20

    let center: any BannerCenter
    private var requests: Set<Banner.Subject> = []
    private var news: Set<Banner.Subject> = []

    init(center: any BannerCenter) {
        self.center = center
    }

    mutating func clear() {
        requests = []
        center.removeAll(except: Array(news))
    }

    /// Takes these to have rung already.
    mutating func skip(_ banners: [Banner]) {
        news.formUnion(banners.map(\.subject))
    }

    mutating func update(inbox: [InboxLine], unread: [Banner], inFront: Bool) {
        let fresh = unread.filter { !news.contains($0.subject) }
        center.remove(Array(news.subtracting(unread.map(\.subject))))
        news = Set(unread.map(\.subject))
        for banner in fresh.prefix(Self.limit) where !inFront || banner.subject.isNotice {
            center.post(banner)
        }
        if inFront { return }

        let due = inbox.filter { $0.card.state == .waiting && $0.card.alertInMs == 0 }
        let wanted = due.prefix(Self.limit).map(Banner.init)
        for banner in wanted where !requests.contains(banner.subject) { center.post(banner) }
        let subjects = Set(wanted.map(\.subject))
        center.remove(Array(requests.subtracting(subjects)))
        requests = subjects
    }
}

extension Banner {
    fileprivate init(_ line: InboxLine) {
        self.init(
            subject: .request(line.card.key), title: line.title, subtitle: line.origin,
            body: line.card.summary, discreetTitle: Phrase.bannerRequest())
    }

    init(_ notice: NoticeView) {
        self.init(
            subject: .notice(notice.id), title: notice.title, subtitle: notice.hostName,
            body: notice.body, discreetTitle: Phrase.bannerNotice())
    }

    init(_ message: ChatMessage, from session: SessionLine) {
        self.init(
            subject: .message(message.id), title: session.name, subtitle: session.origin,
            body: message.text, discreetTitle: Phrase.bannerMessage())
    }

    /// It is a notice, not a request, so that it stays up after the request has gone.
    init(notDenied key: CardKey, why: String) {
        self.init(
            subject: .notice(key.digest), title: Phrase.bannerNotDenied(), subtitle: "", body: why,
            discreetTitle: Phrase.bannerNotDenied())
    }
}

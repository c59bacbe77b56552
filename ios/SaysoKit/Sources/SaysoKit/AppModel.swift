import Foundation
import Observation
import SaysoCore

/// All that the app shows, read again from the library whenever that says something has changed.
@MainActor @Observable
public final class AppModel {
    public enum Page: Sendable {
        case inbox, sessions, notices, history, hosts
    }

    public enum Sheet: Identifiable {
        case confirm(ConfirmModel)
        case pairing(PairingModel)
        case session(SessionModel)

        public var id: ObjectIdentifier {
            switch self {
            case .confirm(let model): ObjectIdentifier(model)
            case .pairing(let model): ObjectIdentifier(model)
            case .session(let model): ObjectIdentifier(model)
            }
        }
    }

    public var page = Page.inbox
    public private(set) var sheet: Sheet?
    /// What became of a link, a tap on a notification, an Away switch or an unpairing.
    public var remark: Status?
    /// The person has refused notifications.
    public var cannotRing = false
    public private(set) var hosts: [HostView] = []
    public private(set) var inbox: [InboxLine] = []
    public private(set) var history: [HistoryLine] = []
    public private(set) var notices: [NoticeView] = []
    public private(set) var sessions: [SessionLine] = []
    public private(set) var away: [AwayView] = []
    public private(set) var storageProblem: String?

    let device: Device
    /// How long to wait for a host. iOS gives a notification's action about 30 s, for two waits.
    @ObservationIgnored var patience = Duration.seconds(12)
    private var readAt = Date()
    private let enclave: any Enclave
    private let deviceName: String
    @ObservationIgnored private var banners: Banners
    /// Not until there is a window, which an app that a notification's action launched never gets.
    @ObservationIgnored private var inFront = false
    @ObservationIgnored private var opening: Task<Void, Never>?
    /// Kept so that a draft outlives its sheet.
    @ObservationIgnored private var sessionModels: [String: SessionModel] = [:]

    /// Loads the pairings and starts to connect.
    public init(keys: KeyRing, storage: any Storage, center: any BannerCenter, deviceName: String)
        throws
    {
        let (changes, signal) = AsyncStream.makeStream(
            of: Void.self, bufferingPolicy: .bufferingNewest(1))
        let launchedAt = Date()
        device = try Device(keys: keys, storage: storage, listener: Signal(signal))
        enclave = keys.enclave
        banners = Banners(center: center)
        self.deviceName = deviceName
        // What was stored has rung before. A host that is near may have sent more by now.
        banners.skip(news().filter { Date(unixMs: $0.unixMs) < launchedAt }.map(\.banner))
        refresh()
        Task { [weak self] in
            for await _ in changes { self?.refresh() }
        }
    }

    /// The hosts whose requests cannot arrive.
    public var absentHosts: [HostView] { hosts.filter { !$0.connection.isUp } }

    public var cards: [CardView] { inbox.map(\.card) }

    /// The inbox shows it, since a wake-up leads there whether it is for a request or a notice.
    public var latestNotice: NoticeView? { notices.first(where: \.unread) }

    public var unreadNotices: Int { notices.filter(\.unread).count }

    public var unreadMessages: Int { sessions.reduce(0) { $0 + Int($1.unread) } }

    public func countdown(of card: CardView) -> ClosedRange<Date> {
        readAt.lasting(card.expiresInMs)
    }

    public func cameToFront() {
        inFront = true
        banners.clear()
        reconnect()
        if case .confirm(let confirm) = sheet { confirm.appeared() }
        refresh()
    }

    public func wentToBack() {
        inFront = false
        refresh()
    }

    /// The library does not count the passing of an age, such as "working for 5m", as a change.
    public func keepAgesFresh() async {
        while (try? await Task.sleep(for: .seconds(5))) != nil { refresh() }
    }

    public func reconnect() {
        device.reconnectNow()
    }

    /// Follows a `sayso://` link.
    public func open(link: String) {
        guard case .request(let id) = try? inspectLink(link: link) else {
            return startPairing(link: link)
        }
        reconnect()
        present(nil)
        page = .inbox
        if let id { seek(id: id) }
    }

    public func open(_ subject: Banner.Subject) {
        present(nil)
        switch subject {
        case .request(let key): seek(id: key.id, host: key.host)
        case .notice(let id): page = notices.contains { $0.id == id } ? .notices : .inbox
        case .message: page = .sessions
        }
    }

    public func open(_ card: CardView) {
        opening?.cancel()
        opening = Task { await presentConfirm(card.key) }
    }

    public func open(_ session: SessionLine) {
        let model = sessionModels[session.key] ?? SessionModel(session, device: device)
        sessionModels[session.key] = model
        present(.session(model))
    }

    public func ownFingerprint(at host: HostView) -> String {
        device.deviceFingerprint(host: host.id) ?? ""
    }

    /// `away` changes once the host has confirmed it.
    public func setAway(_ isAway: Bool, from host: String) {
        do {
            try device.setAway(host: host, away: isAway)
        } catch {
            remark = explain(error).map(Status.warning)
        }
    }

    public func startPairing(link: String? = nil) {
        let model = PairingModel(device: device, enclave: enclave, deviceName: deviceName)
        if let link { model.read(link) }
        present(.pairing(model))
    }

    public func closeSheet() {
        // SwiftUI may report a closed sheet again, after a link has begun to open the next one.
        if sheet != nil { present(nil) }
    }

    public func markNoticesRead() {
        device.markNoticesRead()
    }

    public func unpair(_ host: HostView) async {
        do {
            try await blocking { [device] in try device.unpair(host: host.id) }
        } catch {
            remark = explain(error).map(Status.warning)
        }
    }

    /// Denies from a notification, perhaps in an app that was launched for it and has no link yet.
    /// Unless the host confirms the denial, another notification says so.
    public func deny(_ key: CardKey) async {
        reconnect()
        let confirm = await first(within: patience) { [device] in
            try? await blocking { try device.openCard(card: key) }
        }
        var why = Phrase.requestMissing()
        if let confirm {
            do {
                try await blocking { [device] in try device.deny(card: key, reason: "") }
            } catch {
                why = explain(error) ?? why
            }
            let status = await first(within: patience) {
                let status = confirm.status()
                return status.state == .sending ? nil : status
            }
            if status?.outcome == .denied { return }
            why = status?.progress?.text ?? status?.note?.sentence ?? why
        }
        banners.center.post(Banner(notDenied: key, why: why))
    }

    /// Opens a request that may arrive only once the link is back.
    private func seek(id: String, host: String? = nil) {
        (page, remark) = (.inbox, .note(Phrase.seeking()))
        opening = Task {
            let found = await first(within: patience) { [self] () -> CardKey?? in
                let keys = device.cards().map(\.key)
                if let key = keys.first(where: { $0.id == id && $0.host == host ?? $0.host }) {
                    return key
                }
                return device.history().contains { $0.id == id } ? .some(nil) : nil
            }
            if Task.isCancelled { return }
            switch found {
            case .some(let key?): await presentConfirm(key)
            case .some(nil): remark = .note(Phrase.requestEnded())
            case nil: remark = .warning(Phrase.requestMissing())
            }
        }
    }

    private func presentConfirm(_ key: CardKey) async {
        do {
            let confirm = try await blocking { [device] in try device.openCard(card: key) }
            if Task.isCancelled { return }
            let deviceId = hosts.first { $0.id == key.host }?.deviceId ?? ""
            present(.confirm(ConfirmModel(key: key, confirm: confirm, deviceId: deviceId)))
        } catch {
            remark = explain(error).map(Status.warning)
        }
    }

    /// Whatever was about to open gives way, so that no request appears over the person's choice.
    private func present(_ next: Sheet?) {
        opening?.cancel()
        if case .pairing(let pairing) = sheet { pairing.cancel() }
        if case .session(let session) = sheet { session.close() }
        (sheet, remark) = (next, nil)
        refresh()
    }

    /// The unread notices, and the latest unread message of each session.
    private func news() -> [(banner: Banner, unixMs: UInt64)] {
        let notices = device.notices().filter(\.unread).map { (Banner($0), $0.unixMs) }
        let messages = device.sessionLines().filter { $0.unread > 0 }.compactMap { session in
            let all = device.messages(host: session.host, session: session.id)
            return all.last { $0.state == .unread }.map { (Banner($0, from: session), $0.unixMs) }
        }
        return notices + messages
    }

    private func refresh() {
        (inbox, readAt) = (device.inboxLines(), Date())
        hosts = device.hosts()
        history = device.historyLines()
        notices = device.notices()
        sessions = device.sessionLines()
        away = device.away()
        storageProblem = device.storageProblem()?.sentence
        banners.update(inbox: inbox, unread: news().map(\.banner), inFront: inFront)
        switch sheet {
        case .confirm(let model): model.refresh()
        case .pairing(let model): model.refresh()
        case .session(let model): model.refresh(isSeen: inFront)
        case nil: break
        }
    }
}

/// Carries the library's call, which comes on a thread of its own, over to the main actor.
private final class Signal: Listener {
    private let continuation: AsyncStream<Void>.Continuation

    init(_ continuation: AsyncStream<Void>.Continuation) {
        self.continuation = continuation
    }

    deinit {
        continuation.finish()
    }

    func changed() {
        continuation.yield()
    }
}

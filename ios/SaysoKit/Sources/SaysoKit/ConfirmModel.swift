import Foundation
import Observation
import SaysoCore

/// Which of a row's edges are on screen. With large text a row can be taller than the screen.
public struct RowEdges: Equatable, Sendable {
    var top = false
    var bottom = false

    /// `minY` and `maxY` are measured from the top of the viewport.
    public init(minY: Double, maxY: Double, viewportHeight: Double) {
        // Layout rounds to pixels, so a row that was scrolled to an edge can miss it by a little.
        let viewport = -1...max(viewportHeight, 0) + 1
        (top, bottom) = (viewport.contains(minY), viewport.contains(maxY))
    }
}

/// One request on screen. The library decides when it may be answered.
@MainActor @Observable
public final class ConfirmModel {
    /// An approval that lasts, with what it would cover.
    public struct Grant: Equatable, Sendable {
        public let scope: Scope
        public let title: String
        public let terms: String
    }

    public let key: CardKey
    public let details: ConfirmDetails
    /// The session, its project and its branch.
    public let asker: String?
    /// What `approveAlways` adds to the host's config, if that is on offer.
    public let alwaysRule: String?
    /// The rows to draw. The form of questions takes the place of those before them, as row 0.
    public let rowRange: Range<Int>
    public private(set) var status: ConfirmStatus
    public private(set) var countdown: ClosedRange<Date>
    /// Why the last answer was not sent.
    public private(set) var problem: String?
    /// One for each question.
    public private(set) var answers: [Answer]
    public var denyReason = ""

    private var isSigning = false
    private let confirm: Confirm
    private let deviceId: String
    @ObservationIgnored private var halfSeen: [Int: RowEdges] = [:]
    @ObservationIgnored private var settling: Task<Void, Never>?
    @ObservationIgnored private var refreshIsDue = false

    init(key: CardKey, confirm: Confirm, deviceId: String) {
        let (details, status) = (confirm.details(), confirm.status())
        self.key = key
        self.confirm = confirm
        self.deviceId = deviceId
        self.details = details
        self.status = status
        asker = confirm.asker()
        alwaysRule = confirm.alwaysRule()
        rowRange = Int(confirm.questionRows())..<Int(details.rowCount)
        countdown = Date().lasting(status.expiresInMs)
        answers = details.questions.map { _ in Answer(chosen: [], text: "") }
    }

    public var canDeny: Bool { status.canDeny && !isSigning }

    public var canApprove: Bool { status.canApprove && isAnswered && !isSigning }

    public var grants: [Grant] {
        let offers: [(Scope, Phrase, String?)] = [
            (.exact, .approveExact, details.exactTerms),
            (.session, .approveSession, details.sessionTerms),
        ]
        return offers.compactMap { scope, title, terms in
            terms.map { Grant(scope: scope, title: title(), terms: Phrase.covers($0)) }
        }
    }

    /// What the person should know before they answer, or about how it ended.
    public var remark: Status? {
        let note = status.note.flatMap { $0.isEmpty ? nil : $0.sentence }
        guard status.state == .waiting else { return note.map(Status.note) }
        if let warning = problem ?? note ?? (status.connected ? nil : Phrase.linkDown()) {
            return .warning(warning)
        }
        return isAnswered ? nil : .note(Phrase.unanswered())
    }

    private var isAnswered: Bool {
        answers.allSatisfy { !$0.chosen.isEmpty || !$0.text.allSatisfy(\.isWhitespace) }
    }

    /// Rows stay in the library until they are drawn, however many there are.
    public func row(_ index: Int) -> Row? {
        confirm.rows(start: UInt32(index), count: 1).first
    }

    /// A row counts as read once each of its edges has been on screen.
    public func saw(_ edges: RowEdges, ofRow index: Int) {
        guard edges.top || edges.bottom else { return }
        let earlier = halfSeen.removeValue(forKey: index)
        guard edges.top || earlier?.top == true, edges.bottom || earlier?.bottom == true else {
            halfSeen[index] = edges
            return
        }
        confirm.markShown(start: UInt32(index), count: UInt32(max(rowRange.lowerBound - index, 1)))

        // Reading the status walks every row, so a screenful shares one reading.
        if refreshIsDue { return }
        refreshIsDue = true
        Task { [weak self] in
            try? await Task.sleep(for: .milliseconds(50))
            self?.refreshIsDue = false
            self?.refresh()
        }
    }

    /// The screen has just appeared, or the app has come back to the front.
    public func appeared() {
        confirm.appeared()
        refresh()
    }

    public func toggle(option: Int, ofQuestion question: Int) {
        let option = UInt32(option)
        let wasChosen = answers[question].chosen.contains(option)
        if !details.questions[question].multiSelect {
            answers[question] = Answer(chosen: [], text: "")
        }
        let others = answers[question].chosen.filter { $0 != option }
        answers[question].chosen = wasChosen ? others : (others + [option]).sorted()
    }

    public func write(_ text: String, forQuestion question: Int) {
        answers[question].text = text
        if !text.isEmpty && !details.questions[question].multiSelect {
            answers[question].chosen = []
        }
    }

    public func approve(_ scope: Scope) async {
        await answer { [confirm, answers] in try confirm.approve(scope: scope, answers: answers) }
    }

    public func approveAlways() async {
        await answer { [confirm] in try confirm.approveAlways() }
    }

    public func deny() async {
        await answer { [confirm, denyReason] in try confirm.deny(reason: denyReason) }
    }

    private func answer(_ sign: @escaping @Sendable () throws -> Void) async {
        if isSigning { return }
        (isSigning, problem) = (true, nil)
        do {
            try await blocking(sign)
        } catch DeviceError.KeyInvalidated {
            problem = Phrase.keyInvalidated(deviceId)
        } catch {
            problem = explain(error)
        }
        isSigning = false
        refresh()
    }

    func refresh() {
        status = confirm.status()
        countdown = Date().lasting(status.expiresInMs)
        settling?.cancel()
        guard status.state == .waiting, !status.canDeny else { return }
        settling = Task { [weak self, pause = status.settlesInMs + 1] in
            try? await Task.sleep(for: .milliseconds(pause))
            if !Task.isCancelled { self?.refresh() }
        }
    }
}

import Observation
import SaysoCore

/// What one session is doing, and the replies to it.
@MainActor @Observable
public final class SessionModel {
    /// Nothing, once neither the host nor a conversation tells of the session.
    public private(set) var details: SessionDetails?
    /// Why the last reply was not sent.
    public private(set) var problem: String?
    public var draft = ""

    private var isSigning = false
    private let host: String
    private let id: String
    private let device: Device
    /// It goes back in the box if it fails.
    @ObservationIgnored private var lastReply: (id: String, text: String)?

    init(_ session: SessionLine, device: Device) {
        (host, id) = (session.host, session.id)
        self.device = device
    }

    public var takesReplies: Bool { details?.line.takesReplies == true }

    /// When a reply would arrive, or else why there is no box.
    public var replyNote: String { details?.line.replyNote ?? Phrase.sessionUnknown() }

    public var canSend: Bool { takesReplies && !isSigning && !draft.allSatisfy(\.isWhitespace) }

    /// Brings up the approval key's prompt. The draft stays unless it was signed.
    public func send() async {
        if isSigning { return }
        (isSigning, problem) = (true, nil)
        let text = draft
        do {
            let reply = try await blocking { [device, host, id] in
                try device.reply(host: host, session: id, text: text)
            }
            lastReply = (reply, text)
            if draft == text { draft = "" }
        } catch DeviceError.KeyInvalidated {
            problem = Phrase.keyInvalidated(device.hosts().first { $0.id == host }?.deviceId ?? "")
        } catch {
            problem = explain(error)
        }
        isSigning = false
        read()
    }

    func refresh(isSeen: Bool) {
        if isSeen {
            device.openSession(host: host, session: id)
            device.markMessagesRead(host: host, session: id)
        } else {
            close()
        }
        read()
    }

    /// Stops asking the host for the session's activity.
    func close() {
        device.closeSession(host: host, session: id)
    }

    private func read() {
        details = device.sessionDetails(host: host, session: id)
        guard let reply = lastReply, let conversation = details?.conversation else { return }
        if conversation.contains(where: { $0.id == reply.id && $0.delivery == .failed }) {
            lastReply = nil
            if draft.isEmpty { draft = reply.text }
        }
    }
}

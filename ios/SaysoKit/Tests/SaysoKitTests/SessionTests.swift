import SaysoCore
import XCTest

@testable import SaysoKit

final class SessionTests: AppTest, @unchecked Sendable {
    @MainActor
    func testTwoSessionsInOneProjectAreToldApart() async throws {
        let (host, phone) = try await paired()
        for (id, name) in [("s1", "fix-login"), ("s2", "add-tax")] {
            let prompt = ["session_title": name, "prompt": "Please \(name)"]
            try await host.event("UserPromptSubmit", prompt, session: id).expect(status: 0)
        }
        _ = try host.hook("Bash", ["command": "make"])
        try await until("the one that asks comes first") {
            phone.app.sessions.map(\.state) == [.waiting, .working]
        }
        XCTAssertEqual(phone.app.sessions.map(\.name), ["fix-login", "add-tax"])

        let confirm = try await phone.open("make")
        XCTAssertEqual(confirm.asker, "fix-login · shop")
        phone.app.wentToBack()
        XCTAssertEqual(phone.screen.banners.map(\.title), ["fix-login · shop"])
        phone.app.cameToFront()
        try await host.sayso("deny", confirm.key.id)
        try await until("it is history") { phone.app.history.map(\.asker) == ["fix-login · shop"] }

        let session = try await phone.session("fix-login")
        try await until("its activity comes") {
            session.details?.activity?.map(\.summary) == ["make"]
        }
        XCTAssertEqual(session.details?.task, "Please fix-login")
        XCTAssertFalse(session.takesReplies)
        XCTAssert(session.replyNote.contains("sayso harness run"), session.replyNote)
    }

    @MainActor
    func testASignedReplyReachesAStopHookThatWaitsWhileAway() async throws {
        let (host, phone) = try await paired()
        let away = try await eventually("there is a switch") { phone.app.away.first }
        phone.app.setAway(true, from: away.host)
        try await until("the host confirms it") { phone.app.away.map(\.away) == [true] }
        let hook = try host.event("Stop", ["last_assistant_message": "Ship it?"], agent: "codex")
        let session = try await phone.session("Ship it?")
        try await until("it takes replies") { session.takesReplies }

        session.draft = "Yes, ship it."
        phone.enclave.refusal.value = KeyError.Cancelled
        await session.send()
        XCTAssertEqual([session.draft, session.problem], ["Yes, ship it.", nil])
        XCTAssertEqual(session.details?.conversation, [])

        phone.enclave.refusal.value = nil
        await session.send()
        XCTAssertEqual(session.draft, "")
        XCTAssertEqual(phone.enclave.prompts.value.map { $0.hasSuffix("ship it.") }, [true, true])
        let answer = try await hook.json() as? [String: String]
        XCTAssertEqual(answer?["reason"], "Yes, ship it.")
        try await until("the host says how it went") {
            session.details?.conversation.map(\.status)
                == ["Sent: handed to the agent by its stop hook"]
        }
    }

    @MainActor
    func testAReplyThatFailsOnTheHostGoesBackInTheBox() async throws {
        let (host, phone) = try await paired()
        try await host.sayso("away")
        try await host.event("UserPromptSubmit", ["prompt": "Add tax"], agent: "codex")
            .expect(status: 0)
        let session = try await phone.session("Add tax")
        try await until("it takes replies") { session.takesReplies }
        session.draft = "Then test it."
        await session.send()
        try await until("it waits") { session.details?.conversation.last?.delivery == .queued }

        try await host.sayso("daemon", "stop")
        try await host.sayso("daemon", "start")
        try await until("it fails") { session.details?.conversation.last?.delivery == .failed }
        XCTAssertEqual(session.draft, "Then test it.")
    }

    @MainActor
    func testMessagesGoToAndFromAChannelSession() async throws {
        let (host, phone) = try await paired()
        let agent = try host.start("mcp", "--channel")
        let hello: [String: Any] = [
            "protocolVersion": "2025-06-18", "capabilities": [String: String](),
            "clientInfo": ["name": "claude-code", "version": "1"],
        ]
        try agent.say(["jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello])
        _ = try await agent.line(with: "serverInfo")
        try agent.say(["jsonrpc": "2.0", "method": "notifications/initialized"])

        let session = try await phone.session("claude")
        session.draft = "how far are you?"
        try await until("it takes replies") { session.canSend }
        await session.send()
        _ = try await agent.line(with: "how far are you?")

        phone.app.wentToBack()
        let reply: [String: Any] = ["name": "reply", "arguments": ["text": "nearly done"]]
        try agent.say(["jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": reply])
        try await until("it rings") { phone.screen.banners.map(\.body) == ["nearly done"] }
        XCTAssertEqual(phone.app.unreadMessages, 1)
        phone.app.cameToFront()
        try await until("it is read") { phone.screen.banners.isEmpty }
        XCTAssertEqual(session.details?.conversation.map(\.delivery), [.sent, nil])

        agent.end()
        try await until("the session has gone") { !session.takesReplies }
        XCTAssertEqual(session.replyNote, "This session has ended.")
    }
}

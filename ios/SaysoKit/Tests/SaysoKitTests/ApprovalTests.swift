import SaysoCore
import XCTest

@testable import SaysoKit

final class ApprovalTests: AppTest, @unchecked Sendable {
    @MainActor
    func testAnApprovalSignedInSwiftRunsTheHeldCommand() async throws {
        let (host, phone) = try await paired()
        let asking = try host.ask("made")
        let confirm = try await phone.read("touch made")
        XCTAssert(confirm.details.destructive)
        XCTAssertFalse(host.ran("made"))

        await confirm.approve(.once)
        try await asking.expect(status: 0)
        XCTAssert(host.ran("made"))
        XCTAssertEqual(phone.enclave.prompts.value, ["touch made"])
        try await confirm.untilItSays("Approved")
        try await until("it is history") {
            phone.app.history.map(\.entry.status.text) == ["Approved"]
        }
        XCTAssertEqual(phone.app.cards, [])
    }

    @MainActor
    func testADenialCarriesItsReasonAndNeedsNoPrompt() async throws {
        let (host, phone) = try await paired()
        let asking = try host.ask("never")
        let confirm = try await phone.open("touch never")
        confirm.denyReason = "not on a Friday"
        await confirm.deny()

        try await asking.expect(status: 77)
        try await confirm.untilItSays("Denied")
        XCTAssertFalse(host.ran("never"))
        XCTAssertEqual(phone.enclave.prompts.value, [])
        let audit = try await host.sayso("audit", "--json")
        XCTAssert(audit.contains("not on a Friday"), audit)
    }

    @MainActor
    func testACancelledPromptLeavesTheRequestWaitingAndADeadKeyNamesTheRemedy() async throws {
        let (host, phone) = try await paired()
        let asking = try host.ask("held")
        let confirm = try await phone.read("touch held")

        phone.enclave.refusal.value = KeyError.Cancelled
        await confirm.approve(.once)
        XCTAssertNil(confirm.remark)
        XCTAssert(confirm.canApprove)

        phone.enclave.refusal.value = Failure(description: "unable to sign")
        phone.enclave.owner.value = .passcode
        await confirm.approve(.once)
        XCTAssertEqual(confirm.remark, .warning(Phrase.keyInvalidated(phone.app.hosts[0].deviceId)))

        await confirm.deny()
        try await asking.expect(status: 77)
    }

    @MainActor
    func testACardIsWithdrawnWhenItEndsElsewhere() async throws {
        let (host, phone) = try await paired()
        _ = try host.ask("answered")
        let answered = try await phone.read("touch answered")
        try await host.sayso("deny", answered.key.id)
        try await answered.untilItSays("Denied elsewhere")
        XCTAssertFalse(answered.canApprove)

        let asking = try host.ask("dropped")
        let dropped = try await phone.open("touch dropped")
        asking.end()
        try await dropped.untilItSays("Cancelled")
        XCTAssertEqual(phone.app.cards, [])
    }

    @MainActor
    func testAnExpiredRequestSaysSo() async throws {
        let (host, phone) = try await paired(config: "[policy]\ntimeout = \"5s\"")
        try await host.ask("late").expect(status: 77)
        try await until("it is history") {
            phone.app.history.map(\.entry.status.text) == ["Expired"]
        }
    }

    @MainActor
    func testTheLinkReturnsAfterTheDaemonAndTheAppRestart() async throws {
        let (host, phone) = try await paired()
        try await host.sayso("daemon", "stop")
        try await until("the cause is shown") {
            phone.app.absentHosts.first?.connection.status.text.hasPrefix("Not connected: ") == true
        }
        try await host.sayso("daemon", "start")
        let asking = try host.ask("after")
        _ = try await phone.card("touch after")

        try phone.launch()
        try await phone.read("touch after").approve(.once)
        try await asking.expect(status: 0)
        XCTAssert(host.ran("after"))
    }

    @MainActor
    func testAnAnswerIsSendingUntilTheHostConfirmsIt() async throws {
        let (host, phone) = try await paired()
        let asking = try host.ask("slow")
        let confirm = try await phone.read("touch slow")
        let status = try await host.start("daemon", "status", "--json").json()
        let daemon = try XCTUnwrap((status as? [String: Any])?["pid"] as? Int)

        kill(Int32(daemon), SIGSTOP)
        await confirm.approve(.once)
        XCTAssertEqual(confirm.status.progress, .sending)
        kill(Int32(daemon), SIGCONT)
        try await confirm.untilItSays("Approved")
        try await asking.expect(status: 0)
    }
}

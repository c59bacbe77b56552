import SaysoCore
import XCTest

@testable import SaysoKit

final class BackgroundTests: AppTest, @unchecked Sendable {
    @MainActor
    func testABannerComesOnlyInTheBackgroundOpensItsRequestAndGoesWithIt() async throws {
        let (host, phone) = try await paired()
        _ = try host.ask("secret")
        let card = try await phone.card("touch secret")
        XCTAssertEqual(phone.screen.banners, [])

        phone.app.wentToBack()
        let banner = try await eventually("it rings") { phone.screen.banners.first }
        XCTAssertEqual(
            [banner.body, banner.discreetTitle], ["touch secret", "A request is waiting"])
        phone.app.open(try XCTUnwrap(Banner.Subject(id: banner.subject.id)))
        let confirm = try await phone.openConfirm()
        XCTAssertEqual(confirm.key, card.key)

        try await host.sayso("deny", card.key.id)
        try await until("it goes away") { phone.screen.banners.isEmpty }
    }

    @MainActor
    func testTheDenyActionWorksInAnAppThatItLaunched() async throws {
        let (host, phone) = try await paired()
        let asking = try host.ask("never")
        let key = try await phone.card("touch never").key
        try phone.launch(withWindow: false)
        await phone.app.deny(key)
        try await asking.expect(status: 77)

        _ = try host.ask("again")
        try await until("only the next request rings") {
            phone.screen.banners.map(\.body) == ["touch again"]
        }
    }

    @MainActor
    func testADenialThatCameTooLateOrReachedNobodySaysSo() async throws {
        let (host, phone) = try await paired()
        _ = try host.ask("done")
        let key = try await phone.card("touch done").key
        try await host.sayso("approve", key.id)
        try await until("it has ended") { phone.app.cards.isEmpty }
        await phone.app.deny(key)
        XCTAssertEqual(phone.screen.banners.map(\.body), ["Approved elsewhere"])

        try await host.sayso("daemon", "stop")
        try phone.launch()
        phone.app.patience = .zero
        await phone.app.deny(key)
        XCTAssertEqual(phone.screen.banners.map(\.body), [Phrase.requestMissing()])
    }

    @MainActor
    func testAWakeUpLinkOpensItsRequestOrSaysWhyNot() async throws {
        let (host, phone) = try await paired()
        _ = (try host.ask("first"), try host.ask("second"))
        let key = try await phone.card("touch second").key
        try phone.launch()
        phone.app.open(link: "sayso://request?id=\(key.id)")
        let confirm = try await phone.openConfirm()
        XCTAssertEqual(confirm.key, key)

        try await host.sayso("deny", key.id)
        try await confirm.untilItSays("Denied elsewhere")
        phone.app.page = .hosts
        phone.app.open(link: "sayso://request?id=\(key.id)")
        try await until("it says so") { phone.app.remark == .note(Phrase.requestEnded()) }
        XCTAssertNil(phone.app.sheet)
        XCTAssertEqual(phone.app.page, .inbox)

        phone.app.patience = .zero
        phone.app.open(link: "sayso://request?id=000000")
        try await until("it gives up") { phone.app.remark == .warning(Phrase.requestMissing()) }
    }

    @MainActor
    func testAFinishedSessionRingsOnceInAnAppThatAWakeUpHasJustStarted() async throws {
        let (host, phone) = try await paired()
        phone.app.device.stop()
        try await host.sayso("away")
        let stop = ["session_title": "fix-login", "last_assistant_message": "All 212 pass."]
        try await host.event("Stop", stop).expect(status: 0)

        try phone.launch()
        phone.app.open(link: "sayso://request")
        let banner = try await eventually("it rings") { phone.screen.banners.first }
        XCTAssertEqual(
            [banner.title, banner.body, banner.discreetTitle],
            ["fix-login has finished", "In shop\nAll 212 pass.", "A host sent a notice"])
        XCTAssertEqual(phone.app.latestNotice?.title, banner.title)
        phone.app.cameToFront()
        XCTAssertEqual(phone.screen.banners, [banner])

        phone.screen.remove([banner.subject])
        try phone.launch(withWindow: false)
        try await until("the link is back") { !phone.app.sessions.isEmpty }
        XCTAssertEqual(phone.screen.banners, [])

        try await host.event("Stop", stop).expect(status: 0)
        try await until("the next one rings") { phone.screen.banners.count == 1 }
        phone.app.markNoticesRead()
        try await until("it goes once it is read") { phone.screen.banners.isEmpty }
    }
}

import Foundation

/// The app's own words, each a key of `Localizable.strings`.
///
/// They reach SwiftUI as plain strings, so that an agent's text in one is never read as Markdown.
public enum Phrase: String, CaseIterable, Sendable {
    case close, cancel, dismiss, tryAgain, openSettings, destructive, timeLeft, unread
    case localNetwork, cannotStart

    case inbox, inboxEmpty, inboxEmptyDetail, inboxUnknown, inboxUnknownDetail, noHosts
    case noHostsDetail, seeking, requestEnded, requestMissing

    case confirmTitle, asker, host, agent, project, tool, whyAsked, approveOnce, sendAnswers
    case approveExact, approveSession, covers, deny, denyReason, ownAnswer, unseenRows, unanswered
    case approveAlways, alwaysDetail
    case linkDown, sending, approved, denied, approvedElsewhere, deniedElsewhere
    case answeredElsewhere, expired, cancelled, outcomeUnknown, ranAnyway

    case spokenAdded, spokenRemoved, spokenDanger, spokenHidden, spokenBlank

    case notWaiting, notRead, keyInvalidated, keyLost, keyTooNew, keyFailed, keychainFailed
    case noPasscode, biometricLockedOut, biometricForbidden, cannotRead, cannotWrite

    case pairHost, scanDetail, viewfinder, cameraForbidden, cameraMissing, pasteLink
    case notPairingLink, fingerprint, checkFingerprint, replacesPairing, deviceName, lockBiometric
    case lockPasscode, pair, pairing, pairingWaits, pairedWith

    case hosts, connecting, direct, relayed, down, revoked, deviceId, softwareKeys, noRendezvous
    case deviceFingerprint
    case noPush, unpair, unpairHost, unpairDetail

    case history, historyEmpty, historyEmptyDetail, notices, noticesEmpty, noticesEmptyDetail
    case terminalScreen

    case sessions, sessionsEmpty, sessionsEmptyDetail, awayFrom, awayDetail, sessionUnknown
    case recentActivity, lastPrompt, lastMessage, conversation, replyHint, send, spokenFromYou
    case spokenFromAgent

    case bannerRequest, bannerNotice, bannerMessage, bannerNotDenied, cannotRing

    public func callAsFunction(_ arguments: String...) -> String {
        let format = Bundle.module.localizedString(forKey: rawValue, value: nil, table: nil)
        return String(format: format, arguments: arguments)
    }
}

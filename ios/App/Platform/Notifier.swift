import Foundation
import SaysoKit
import UserNotifications

/// Shows the model's banners as local notifications, and hands it the taps on them.
@MainActor
final class Notifier: NSObject, BannerCenter, UNUserNotificationCenterDelegate {
    private static let requestCategory = "request"
    private static let denyAction = "deny"

    private let center = UNUserNotificationCenter.current()
    private weak var model: AppModel?
    private var lastChange: Task<Void, Never>?

    /// Must be called before the launch ends, or the tap that launched the app is lost.
    func serve(_ model: AppModel) {
        self.model = model
        center.delegate = self
        // A denial is always safe, so it needs no unlocking.
        let deny = UNNotificationAction(
            identifier: Self.denyAction, title: Phrase.deny(), options: [.destructive])
        let category = UNNotificationCategory(
            identifier: Self.requestCategory, actions: [deny], intentIdentifiers: [],
            hiddenPreviewsBodyPlaceholder: Phrase.bannerRequest(), options: [])
        center.setNotificationCategories([category])
    }

    func askPermission() async {
        // The app works without notifications, and iOS asks only once.
        _ = try? await center.requestAuthorization(options: [.alert, .sound])
    }

    func isForbidden() async -> Bool {
        await center.notificationSettings().authorizationStatus == .denied
    }

    func post(_ banner: Banner) {
        inOrder { center in
            let content = UNMutableNotificationContent()
            // Only the person can have iOS hide a preview. Where they have not, send none.
            if await center.notificationSettings().showPreviewsSetting == .always {
                content.title = banner.discreetTitle
            } else {
                content.title = banner.title
                content.subtitle = banner.subtitle
                content.body = banner.body
            }
            content.sound = .default
            if case .request = banner.subject { content.categoryIdentifier = Self.requestCategory }
            try? await center.add(
                UNNotificationRequest(identifier: banner.subject.id, content: content, trigger: nil)
            )
        }
    }

    func remove(_ subjects: [Banner.Subject]) {
        if subjects.isEmpty { return }
        inOrder { center in
            center.removePendingNotificationRequests(withIdentifiers: subjects.map(\.id))
            center.removeDeliveredNotifications(withIdentifiers: subjects.map(\.id))
        }
    }

    func removeAll(except kept: [Banner.Subject]) {
        inOrder { center in
            let delivered = await center.deliveredNotifications().map(\.request.identifier)
            let stale = Set(delivered).subtracting(kept.map(\.id))
            center.removeDeliveredNotifications(withIdentifiers: Array(stale))
        }
    }

    /// Posting takes a moment, and a removal must not overtake it.
    private func inOrder(_ change: @escaping @MainActor (UNUserNotificationCenter) async -> Void) {
        lastChange = Task { [lastChange, center] in
            await lastChange?.value
            await change(center)
        }
    }

    // Without this, iOS shows nothing that is posted while the app is in front.
    nonisolated func userNotificationCenter(
        _ center: UNUserNotificationCenter, willPresent notification: UNNotification,
        withCompletionHandler completionHandler:
            @escaping (UNNotificationPresentationOptions) -> Void
    ) {
        let subject = Banner.Subject(id: notification.request.identifier)
        completionHandler(subject?.isNotice == true ? [.banner, .list, .sound] : [])
    }

    // Not the `async` form, which can end off the main thread, where UIKit stops the app.
    nonisolated func userNotificationCenter(
        _ center: UNUserNotificationCenter, didReceive response: UNNotificationResponse,
        withCompletionHandler completionHandler: @escaping () -> Void
    ) {
        let subject = Banner.Subject(id: response.notification.request.identifier)
        let action = response.actionIdentifier
        Task { @MainActor in
            if action == Self.denyAction, case .request(let key) = subject {
                await model?.deny(key)
                await lastChange?.value
            } else if action == UNNotificationDefaultActionIdentifier, let subject {
                model?.open(subject)
            }
            completionHandler()
        }
    }
}

import SaysoKit
import SwiftUI

struct RootScreen: View {
    @Bindable var model: AppModel

    var body: some View {
        TabView(selection: $model.page) {
            page(.inbox, .inbox, symbol: "tray", badge: model.cards.count) {
                InboxScreen(model: model)
            }
            page(.sessions, .sessions, symbol: "bubble.left", badge: model.unreadMessages) {
                SessionsScreen(model: model)
            }
            page(.notices, .notices, symbol: "bell", badge: model.unreadNotices) {
                NoticesScreen(model: model)
            }
            page(.history, .history, symbol: "clock", badge: 0) {
                HistoryScreen(model: model)
            }
            page(.hosts, .hosts, symbol: "desktopcomputer", badge: 0) {
                HostsScreen(model: model)
            }
        }
        .task { await model.keepAgesFresh() }
        .sensoryFeedback(.warning, trigger: model.cards.count) { old, new in new > old }
        .sheet(item: openSheet) { sheet in
            NavigationStack {
                screen(for: sheet)
                    .navigationBarTitleDisplayMode(.inline)
                    .toolbar {
                        ToolbarItem(placement: .cancellationAction) {
                            Button(Phrase.close()) { model.closeSheet() }
                        }
                    }
            }
            // Nothing that one request's rows have reported may count for the next.
            .id(sheet.id)
        }
    }

    private var openSheet: Binding<AppModel.Sheet?> {
        Binding(get: { model.sheet }, set: { if $0 == nil { model.closeSheet() } })
    }

    private func page(
        _ page: AppModel.Page, _ title: Phrase, symbol: String, badge: Int,
        content: () -> some View
    ) -> some View {
        let screen = content().navigationTitle(title())
        return NavigationStack { screen }
            .tabItem { Label(title(), systemImage: symbol) }
            .badge(badge)
            .tag(page)
    }

    @ViewBuilder
    private func screen(for sheet: AppModel.Sheet) -> some View {
        switch sheet {
        case .confirm(let confirm): ConfirmScreen(model: confirm)
        case .pairing(let pairing): PairingScreen(model: pairing)
        case .session(let session): SessionScreen(model: session)
        }
    }
}

import SaysoCore
import SaysoKit
import SwiftUI

struct SessionsScreen: View {
    let model: AppModel

    var body: some View {
        List {
            Remarks(model: model)
            ForEach(model.away, id: \.host) { AwaySwitch(model: model, view: $0) }
            Section {
                ForEach(model.sessions, id: \.key) { session in
                    Button {
                        model.open(session)
                    } label: {
                        SessionSummary(session: session)
                    }
                    .buttonStyle(.plain)
                }
                if model.sessions.isEmpty {
                    EmptyState(
                        title: .sessionsEmpty, detail: .sessionsEmptyDetail, symbol: "bubble.left"
                    )
                    .listRowBackground(Color.clear)
                }
            }
        }
    }
}

private struct AwaySwitch: View {
    let model: AppModel
    let view: AwayView

    var body: some View {
        VStack(alignment: .leading, spacing: 4) {
            Toggle(Phrase.awayFrom(view.hostName), isOn: isAway).disabled(!view.canChange)
            Text(Phrase.awayDetail()).font(.footnote).foregroundStyle(Color.secondary)
        }
    }

    private var isAway: Binding<Bool> {
        Binding(get: { view.away }, set: { model.setAway($0, from: view.host) })
    }
}

private struct SessionSummary: View {
    let session: SessionLine

    var body: some View {
        VStack(alignment: .leading, spacing: 4) {
            HStack(alignment: .firstTextBaseline) {
                if session.unread > 0 { UnreadMark() }
                Text(session.name).font(.headline)
            }
            SessionHead(session: session)
            if let headline = session.headline { Text(headline).lineLimit(2) }
        }
        .frame(maxWidth: .infinity, alignment: .leading)
        .contentShape(Rectangle())
    }
}

private struct SessionHead: View {
    let session: SessionLine

    var body: some View {
        VStack(alignment: .leading, spacing: 4) {
            Text(session.origin).lineLimit(2).foregroundStyle(Color.secondary)
            StatusLabel(session.progress)
        }
        .font(.subheadline)
        .frame(maxWidth: .infinity, alignment: .leading)
    }
}

struct SessionScreen: View {
    @Bindable var model: SessionModel

    var body: some View {
        VStack(spacing: 0) {
            if let details = model.details {
                SessionHead(session: details.line).padding()
                Divider()
                Transcript(details: details)
                Divider()
            }
            composer.padding()
        }
        .navigationTitle(model.details?.line.name ?? "")
    }

    private var composer: some View {
        VStack(alignment: .leading, spacing: 8) {
            if let problem = model.problem { StatusLabel(.warning(problem)).font(.footnote) }
            StatusLabel(.note(model.replyNote)).font(.footnote)
            if model.takesReplies {
                HStack(alignment: .bottom) {
                    TextField(Phrase.replyHint(), text: $model.draft, axis: .vertical)
                        .lineLimit(5)
                        .textFieldStyle(.roundedBorder)
                    Button(Phrase.send()) { Task { await model.send() } }
                        .buttonStyle(.borderedProminent)
                        .disabled(!model.canSend)
                }
            }
        }
        .frame(maxWidth: .infinity, alignment: .leading)
    }
}

/// It is read from the bottom, so what a reply answers comes last.
private struct Transcript: View {
    let details: SessionDetails

    var body: some View {
        ScrollView {
            LazyVStack(alignment: .leading, spacing: 12) {
                if let calls = details.activity, !calls.isEmpty {
                    heading(.recentActivity)
                    ForEach(calls.indices.reversed(), id: \.self) { CallLine(call: calls[$0]) }
                }
                if let task = details.task { Fact(.lastPrompt, task) }
                if let message = details.lastMessage { Fact(.lastMessage, message) }
                if !details.conversation.isEmpty { heading(.conversation) }
                ForEach(details.conversation, id: \.id) { Bubble(message: $0) }
            }
            .padding()
        }
        .defaultScrollAnchor(.bottom)
        .scrollDismissesKeyboard(.interactively)
    }

    private func heading(_ title: Phrase) -> some View {
        Text(title())
            .font(.caption)
            .foregroundStyle(Color.secondary)
            .accessibilityAddTraits(.isHeader)
    }
}

private struct CallLine: View {
    let call: ActivityView

    var body: some View {
        VStack(alignment: .leading, spacing: 2) {
            Text(call.summary).font(.code)
            Text(joined(call.ending, call.tool, call.age))
                .font(.caption)
                .foregroundStyle(Color.secondary)
        }
        .accessibilityElement(children: .combine)
    }
}

private struct Bubble: View {
    let message: ConversationLine

    var body: some View {
        let isMine = message.delivery != nil
        let spoken = isMine ? Phrase.spokenFromYou : Phrase.spokenFromAgent
        VStack(alignment: isMine ? .trailing : .leading, spacing: 4) {
            Text(message.text)
                .textSelection(.enabled)
                .padding(12)
                .background(isMine ? Color.accentColor.opacity(0.2) : Color.well)
                .clipShape(RoundedRectangle(cornerRadius: 16))
                .accessibilityLabel(spoken(message.text))
            if let progress = message.progress { StatusLabel(progress).font(.caption) }
            Timestamp(unixMs: message.unixMs)
        }
        .frame(maxWidth: .infinity, alignment: isMine ? .trailing : .leading)
    }
}

import SaysoCore
import SaysoKit
import SwiftUI

/// The request above, the answer below. The two never overlap, so no row counts as read while it
/// is behind a button.
struct ConfirmScreen: View {
    let model: ConfirmModel
    @State private var hasPaged = false

    var body: some View {
        ScrollViewReader { scroller in
            VStack(spacing: 0) {
                GeometryReader { viewport in
                    RequestBody(model: model, viewportHeight: viewport.size.height)
                }
                .clipped()
                Divider()
                AnswerBar(model: model) { row in
                    // The first step keeps the end of the heading in view.
                    scroller.scrollTo(row, anchor: row == 0 && !hasPaged ? .bottom : .top)
                    hasPaged = true
                }
            }
        }
        .navigationTitle(Phrase.confirmTitle())
        .onAppear { model.appeared() }
    }
}

/// It reads nothing that changes, so a new status never lays out the rows again.
private struct RequestBody: View {
    let model: ConfirmModel
    let viewportHeight: Double

    var body: some View {
        ScrollView {
            LazyVStack(alignment: .leading, spacing: 0) {
                Heading(details: model.details, asker: model.asker)
                if !model.details.questions.isEmpty {
                    watched(Questions(model: model), asRow: 0).id(0)
                }
                ForEach(model.rowRange, id: \.self) { index in
                    watched(RowLine(row: model.row(index)), asRow: index)
                }
                Grants(model: model)
            }
            .padding()
        }
        .coordinateSpace(.named("viewport"))
        .scrollDismissesKeyboard(.interactively)
    }

    /// A lazy stack makes rows before they are in view, so that a row has appeared proves nothing.
    private func watched(_ view: some View, asRow index: Int) -> some View {
        view.onGeometryChange(for: RowEdges.self) { [viewportHeight] proxy in
            let frame = proxy.frame(in: .named("viewport"))
            return RowEdges(minY: frame.minY, maxY: frame.maxY, viewportHeight: viewportHeight)
        } action: { edges in
            model.saw(edges, ofRow: index)
        }
    }
}

private struct Heading: View {
    let details: ConfirmDetails
    let asker: String?

    var body: some View {
        VStack(alignment: .leading, spacing: 10) {
            if details.destructive { DestructiveMark() }
            if let warning = details.warning { StatusLabel(.warning(warning)) }
            if let asker { Fact(.asker, asker, font: .headline) }
            Fact(.host, details.hostName, font: .headline)
            Fact(.agent, details.agent)
            if let project = details.project { Fact(.project, project, font: .code) }
            Fact(.tool, details.tool)
            Fact(.whyAsked, details.reason.sentence)
        }
    }
}

/// The approvals that last, each next to its terms.
private struct Grants: View {
    let model: ConfirmModel

    var body: some View {
        VStack(alignment: .leading, spacing: 24) {
            ForEach(model.grants, id: \.scope) { grant in
                VStack(alignment: .leading, spacing: 8) {
                    Text(grant.terms).font(.subheadline)
                    Button(grant.title) { Task { await model.approve(grant.scope) } }
                        .buttonStyle(.bordered)
                        .accessibilityHint(grant.terms)
                        .disabled(!model.canApprove)
                }
            }
            if let rule = model.alwaysRule {
                VStack(alignment: .leading, spacing: 8) {
                    Text(Phrase.alwaysDetail()).font(.subheadline)
                    Text(rule).font(.code)
                    Button(Phrase.approveAlways()) { Task { await model.approveAlways() } }
                        .buttonStyle(.bordered)
                        .accessibilityHint(rule)
                        .disabled(!model.canApprove)
                }
            }
        }
        .padding(.top, 24)
    }
}

private struct Questions: View {
    let model: ConfirmModel

    var body: some View {
        VStack(alignment: .leading, spacing: 24) {
            ForEach(model.details.questions.indices, id: \.self) { index in
                QuestionForm(model: model, index: index)
            }
        }
        .padding(.top, 24)
        .disabled(model.status.state != .waiting)
    }
}

private struct QuestionForm: View {
    let model: ConfirmModel
    let index: Int

    private var question: QuestionView { model.details.questions[index] }

    var body: some View {
        VStack(alignment: .leading, spacing: 8) {
            if !question.header.isEmpty {
                Text(question.header).font(.caption).foregroundStyle(Color.secondary)
            }
            Text(question.question).font(.headline).accessibilityAddTraits(.isHeader)
            ForEach(question.options.indices, id: \.self) { option in
                button(for: option)
            }
            TextField(Phrase.ownAnswer(), text: ownWords, axis: .vertical)
                .textFieldStyle(.roundedBorder)
        }
    }

    private var ownWords: Binding<String> {
        Binding(get: { model.answers[index].text }, set: { model.write($0, forQuestion: index) })
    }

    private func button(for option: Int) -> some View {
        let isChosen = model.answers[index].chosen.contains(UInt32(option))
        let view = question.options[option]
        let shape = question.multiSelect ? "square" : "circle"
        return Button {
            model.toggle(option: option, ofQuestion: index)
        } label: {
            HStack(alignment: .firstTextBaseline) {
                Image(systemName: isChosen ? "checkmark.\(shape).fill" : shape)
                    .foregroundStyle(Color.accentColor)
                    .accessibilityHidden(true)
                VStack(alignment: .leading, spacing: 2) {
                    Text(view.label)
                    if !view.detail.isEmpty { Text(view.detail).font(.subheadline) }
                }
            }
            .fixedSize(horizontal: false, vertical: true)
            .frame(maxWidth: .infinity, alignment: .leading)
            .padding(12)
            .background(Color.well)
            .clipShape(RoundedRectangle(cornerRadius: 10))
        }
        .buttonStyle(.plain)
        .accessibilityAddTraits(isChosen ? .isSelected : [])
    }
}

private struct AnswerBar: View {
    @Bindable var model: ConfirmModel
    let showRow: @MainActor (Int) -> Void

    var body: some View {
        VStack(alignment: .leading, spacing: 10) {
            if let progress = model.status.progress { StatusLabel(progress).font(.headline) }
            if let remark = model.remark { StatusLabel(remark).font(.footnote) }
            if model.status.state == .waiting { controls }
        }
        .frame(maxWidth: .infinity, alignment: .leading)
        .padding()
        // Any larger, and the bar would leave no room for the request.
        .dynamicTypeSize(...DynamicTypeSize.accessibility1)
        .onChange(of: model.status.progress) {
            if let progress = model.status.progress {
                AccessibilityNotification.Announcement(progress.text).post()
            }
        }
    }

    @ViewBuilder
    private var controls: some View {
        // Paging takes many quick taps, so its button is never where an answer's will be.
        HStack {
            if let row = model.status.firstUnseenRow {
                Button(Phrase.unseenRows(model.status.unseenRows.formatted())) { showRow(Int(row)) }
                    .font(.subheadline)
            }
            Spacer()
            Countdown(interval: model.countdown)
        }
        .frame(minHeight: 32)
        TextField(Phrase.denyReason(), text: $model.denyReason).textFieldStyle(.roundedBorder)
        HStack(spacing: 12) {
            Button(role: .destructive) {
                Task { await model.deny() }
            } label: {
                Text(Phrase.deny()).frame(maxWidth: .infinity)
            }
            .buttonStyle(.bordered)
            .disabled(!model.canDeny)
            Button {
                Task { await model.approve(.once) }
            } label: {
                Text(model.details.questions.isEmpty ? Phrase.approveOnce() : Phrase.sendAnswers())
                    .frame(maxWidth: .infinity)
            }
            .buttonStyle(.borderedProminent)
            .disabled(!model.canApprove)
        }
        .controlSize(.large)
    }
}

<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    style="@style/Column.Screen">
    <include layout="@layout/bar" />
    <FrameLayout android:id="@+id/head" style="@style/Item" android:paddingHorizontal="20dp">
        <include layout="@layout/session_head" />
    </FrameLayout>
    <View
        android:layout_width="match_parent"
        android:layout_height="1dp"
        android:layout_marginTop="5dp"
        android:background="@color/line" />
    <FrameLayout style="@style/List">
        <!-- A short list starts at the top, and a long one opens at its end. -->
        <ListView
            android:id="@+id/list"
            style="@style/List"
            android:layout_height="wrap_content"
            android:clipToPadding="false"
            android:paddingBottom="10dp"
            android:stackFromBottom="true"
            android:transcriptMode="normal" />
    </FrameLayout>
    <View
        android:layout_width="match_parent"
        android:layout_height="1dp"
        android:background="@color/line" />
    <TextView
        android:id="@+id/note"
        style="@style/Text.Callout"
        android:layout_marginHorizontal="16dp"
        android:accessibilityLiveRegion="polite" />
    <TextView
        android:id="@+id/reply_note"
        style="@style/Text.Muted"
        android:paddingHorizontal="20dp"
        android:paddingVertical="10dp" />
    <LinearLayout
        android:id="@+id/reply_box"
        style="@style/Line"
        android:paddingEnd="8dp"
        android:paddingStart="16dp"
        android:paddingBottom="10dp">
        <EditText
            android:id="@+id/draft"
            style="@style/Field"
            android:layout_width="0dp"
            android:layout_weight="1"
            android:hint="@string/reply_hint"
            android:inputType="textMultiLine|textCapSentences"
            android:maxLines="5" />
        <ImageButton
            android:id="@+id/send"
            style="@style/IconButton"
            android:contentDescription="@string/send"
            android:src="@drawable/ic_send"
            android:tint="@color/label_accent" />
    </LinearLayout>
</LinearLayout>
